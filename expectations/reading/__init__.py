"""From a file, a query or a frame to a typed table."""
