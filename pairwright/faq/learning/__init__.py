"""Teaching an index from a log, as a subject of `distill`."""
