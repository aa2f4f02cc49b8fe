"""Prompt templates, their rendering, and the choice of few-shot examples."""
