"""What leaves a job for use elsewhere: its model as a file, and its result as tidy tables."""
