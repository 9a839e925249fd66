def translate() -> None:
    """Translate."""
