"""The published matching networks, one file each, and what they share."""
