"""The page of `prompts try --page`."""
