"""What the store refuses."""


class NotFound(Exception):
    """There is no such thing, or it is another member's and private."""


class Forbidden(Exception):
    """The member may see this, but not do that."""


class Conflict(Exception):
    """It cannot be done in the state that things are in."""


class OverLimit(Exception):
    """The member's queue, storage or QPU budget has no room for this."""


class TooLarge(Exception):
    """An array is too large for the server to hold."""


class KeyReused(Exception):
    """An idempotency key came again with another spec."""


class Superseded(Exception):
    """The attempt no longer holds its job, which was cancelled or given to another worker."""
