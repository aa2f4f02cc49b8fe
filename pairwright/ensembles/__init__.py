"""Matchers that are made of matchers."""
