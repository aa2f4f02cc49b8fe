"""Work on a Ray cluster. Workers share no disk with the driver, which keeps the ledger and the limits."""
