"""The models over the comparisons."""
