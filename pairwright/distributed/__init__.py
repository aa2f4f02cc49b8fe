"""Any matcher over Ray Data. Workers share no disk with the driver, which keeps the ledger and the limits."""
