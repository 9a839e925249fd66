"""The fast CPU path: matrix products from oneDNN, and everything between them in Numba."""
