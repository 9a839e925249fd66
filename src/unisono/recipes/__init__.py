"""Run a whole experiment from one file: each step once, on this machine or a cluster."""
