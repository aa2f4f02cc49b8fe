"""The FAQ product: a catalogue, its queries, the gaps in it, and learning from a log."""
