"""Figures of results. Only `canvas.py` imports Matplotlib, so listing figures is cheap."""
