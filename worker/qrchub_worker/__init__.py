"""Runs jobs: Celery delivers an id, the worker claims the row, and a slot's process computes."""
