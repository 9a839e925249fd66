"""Corpus preparation: filtering, word alignment, selection and synthesis."""
