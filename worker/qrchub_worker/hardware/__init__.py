"""Getting counts from hardware, exactly once and without holding a worker."""
