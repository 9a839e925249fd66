"""Write models for other decoders, and check that they translate there as they do here."""
