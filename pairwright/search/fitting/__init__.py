"""Building an index, and choosing its weights and thresholds."""
