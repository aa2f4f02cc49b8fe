"""The ledger, the budget, prices and rate limits."""
