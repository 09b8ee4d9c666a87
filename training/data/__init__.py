"""Training data: captures, read through the worker's feature code, and published flow tables."""
