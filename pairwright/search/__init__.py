"""Finding candidates, and the FAQ index."""
