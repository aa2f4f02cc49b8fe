"""Putting a score's reasons in words."""
