"""Writing safely: atomic saves, locks, the guard on outputs, and migrations of stored formats."""
