"""One self-contained HTML file, from logs and optionally their capture."""
