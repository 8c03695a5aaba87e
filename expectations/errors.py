"""The error that users see as one message, with no traceback."""


class InputError(ValueError):
    """The spec or the data cannot be used. The message says what, where and what to change."""
