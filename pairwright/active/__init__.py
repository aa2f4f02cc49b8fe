"""Asking a teacher within a budget: its labels, the loop of rounds, and the samplers."""
