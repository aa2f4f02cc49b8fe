"""The contract: what a matcher is, how a spec names one, and how it is fitted, saved and loaded."""
