"""Translate with one model or many: members, fusion, search and batching."""
