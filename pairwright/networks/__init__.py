"""Published matching networks: their shared layers, vocabulary and base matchers."""
