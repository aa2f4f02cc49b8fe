"""What is worked out from single values, before any pair is compared."""
