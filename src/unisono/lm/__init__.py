"""An n-gram language model: Kneser-Ney estimation, scoring, and the ARPA format."""
