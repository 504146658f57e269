"""The science of qrchub, as a plain library. Start at `qrchub_core.runs.local.run`."""

__version__ = "0.1.0"
