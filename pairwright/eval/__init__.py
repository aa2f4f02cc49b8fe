"""Intervals, paired tests, comparison and the report."""
