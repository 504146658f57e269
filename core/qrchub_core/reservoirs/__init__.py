"""Driving, training and scoring reservoirs."""
