"""The error that users see as one message, with no traceback."""


class InputError(ValueError):
    """The spec or the data cannot be used. The message says what, where and what to change.

    One that quotes a cell must give `without_rows`, which is what Prefect, notices and the status get instead.
    """

    def __init__(self, message: str, *, without_rows: str | None = None) -> None:
        super().__init__(message)
        self.without_rows = without_rows or message
