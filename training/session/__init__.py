"""The default session model: boosted trees on protocol facts."""
