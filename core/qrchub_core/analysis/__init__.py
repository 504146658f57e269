"""What a model and its data say about the recorded system."""
