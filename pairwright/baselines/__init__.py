"""Matchers that need no training."""
