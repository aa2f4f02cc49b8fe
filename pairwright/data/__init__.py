"""Reading, writing, splitting and auditing files of pairs."""
