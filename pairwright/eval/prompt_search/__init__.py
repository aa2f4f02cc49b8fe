"""Finding the best prompt and examples on dev."""
