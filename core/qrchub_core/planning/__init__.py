"""What can be worked out from a spec before it runs. Loads no kernels."""
