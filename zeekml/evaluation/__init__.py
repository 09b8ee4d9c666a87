"""Measures the models on labelled captures, and fits their thresholds to ordinary ones."""
