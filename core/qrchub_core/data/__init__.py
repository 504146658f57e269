"""Series and tables: reading, choosing, scaling and embedding."""
