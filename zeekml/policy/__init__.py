"""From scores to verdicts: thresholds, the allow-list, evidence per host, and reasons."""
