"""Exported encoders, which score without torch."""
