"""Self-contained HTML pages, drawn from the plain results of the other packages."""
