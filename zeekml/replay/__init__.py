"""Runs captures through an engine and the pipeline."""
