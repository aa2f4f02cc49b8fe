"""Comparisons of two records, field by field, and the model that learns from them."""
