"""What a report says, in either language."""
