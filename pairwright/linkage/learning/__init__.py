"""Learning to link from a teacher's answers."""
