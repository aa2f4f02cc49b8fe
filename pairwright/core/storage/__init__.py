"""Writing and reading files and folders without losing anything."""
