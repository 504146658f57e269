"""Lyapunov spectra, attractors and synchronisation."""
