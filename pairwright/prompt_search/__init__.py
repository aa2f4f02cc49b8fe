"""Choosing the best prompt on dev."""
