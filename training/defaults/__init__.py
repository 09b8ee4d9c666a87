"""The default models: their data, their training and their cross-validation."""
