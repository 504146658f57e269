"""Puts the store, the worker and the API together. Only commands that need it import it."""
