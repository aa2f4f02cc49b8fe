"""Matchers that ask a large language model."""
