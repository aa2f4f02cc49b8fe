"""Labelling by people: what to ask, the page that asks it, and the files that the labels become."""
