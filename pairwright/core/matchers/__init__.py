"""The matcher contract, and the way from a spec or a folder to a matcher."""
