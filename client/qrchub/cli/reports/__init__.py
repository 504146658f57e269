"""Jobs and their results, for a reader at a terminal."""
