"""Combine finished translations: screening, consensus, confusion networks and tuning."""
