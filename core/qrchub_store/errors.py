"""What the store refuses."""


class NotFound(Exception):
    """The owner has no such job, array or dataset."""


class TooLarge(Exception):
    """An array is too large for the server to hold."""


class KeyReused(Exception):
    """An idempotency key came again with another spec."""


class Superseded(Exception):
    """The attempt no longer holds its job, which was cancelled or given to another worker."""
