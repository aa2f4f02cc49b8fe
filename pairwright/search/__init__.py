"""The index of a catalogue: building, tuning, storing and searching it."""
