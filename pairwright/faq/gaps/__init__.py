"""Finding the topics of a log that no entry covers."""
