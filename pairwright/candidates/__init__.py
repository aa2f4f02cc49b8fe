"""Finding the pairs that are worth scoring, without comparing all with all."""
