"""From lists of texts to answers: search a catalogue, link tables, de-duplicate and cluster."""
