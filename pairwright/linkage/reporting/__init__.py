"""Saying why each row was decided so, and how good the result is."""
