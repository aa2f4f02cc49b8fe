"""What every trainable matcher shares."""
