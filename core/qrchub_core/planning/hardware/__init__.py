"""What a job will measure on hardware and what that costs, from its spec alone."""
