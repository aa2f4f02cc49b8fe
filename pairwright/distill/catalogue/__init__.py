"""What `distill --catalogue` adds: a pool mined from a log before, and an index with its report after."""
