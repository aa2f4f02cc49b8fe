"""`distill --corpus`: from passages alone to a taught index. Start at `steps.py`."""
