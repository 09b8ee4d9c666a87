"""The two papers' experiments: ``python -m training.papers --help``."""
