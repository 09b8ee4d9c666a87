"""Boosted trees on the session image, by the method of release 0.1.0. The model card compares the default with it."""
