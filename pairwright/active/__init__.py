"""Buying labels: the budgeted teacher, the set of labels, the loop of rounds, and the samplers."""
