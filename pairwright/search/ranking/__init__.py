"""How an index ranks and scores its keys for a query."""
