"""Linking tables, de-duplicating and clustering."""
