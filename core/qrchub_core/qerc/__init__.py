"""Quantum extreme reservoir computation, after Hayashi et al., Phys. Rev. A 108, 042609 (2023)."""
