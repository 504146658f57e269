"""Results in words and numbers, for the terminal, notebooks, reports and the web page."""
