"""The types and rules that every matcher shares."""
