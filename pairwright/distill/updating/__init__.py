"""`distill --update`: new labels, a candidate, the comparison with what is in use, and `restore`."""
