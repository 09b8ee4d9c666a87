"""From raw batches to what models see. Live scoring, replay and training all call this code."""

FEATURE_VERSION = 2
"""Raised when models can take something new. No input ever changes, so models of earlier versions score as before."""
