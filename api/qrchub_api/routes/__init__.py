"""Each route checks its input, calls the store and returns."""
