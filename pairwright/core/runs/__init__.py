"""What one command shares among its matchers: the budget, open resources and the reason for a stop."""
