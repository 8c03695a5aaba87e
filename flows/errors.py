"""Failures outside the spec and the data."""


class ServiceError(RuntimeError):
    """A server or the disk failed. The message says which and what to do, and holds no password and no row."""
