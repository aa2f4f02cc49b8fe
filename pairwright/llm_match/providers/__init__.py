"""Calls to hosted models."""
