"""Comparing pairs of records in bulk."""
