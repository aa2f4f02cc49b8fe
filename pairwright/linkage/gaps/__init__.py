"""The messages that an FAQ does not cover, in groups."""
