"""Learn a model of the dynamics behind noisy or partial observations."""
