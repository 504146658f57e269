"""What the Numba kernels are built from.

Numba's disk cache does not notice edits to this package. After changing it, delete the
`__pycache__` folders.
"""
