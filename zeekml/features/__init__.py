"""From raw batches to what models see. Live scoring, replay and training all call this code."""

FEATURE_VERSION = 1
"""Raised by any change that alters a model's input. A model works with one version only."""
