"""One reader for each file format, and the writer."""
