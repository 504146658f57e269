"""Built-in dynamical systems and their true Lyapunov spectra."""
