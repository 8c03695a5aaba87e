"""How much input riskscope takes. Past a limit it refuses before the work or the memory is spent."""

from expectations.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 300_000_000
MAX_LEVELS = 250_000
MAX_BYTES = 4 * 1024**3
MAX_WORKBOOK_BYTES = 1024**3
MAX_PART_BYTES = 1024**3
MAX_LINE_BYTES = 1024**2
MAX_SPEC_BYTES = 256 * 1024
MAX_SPEC_DEPTH = 10
MAX_SPEC_VALUES = 20_000


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Export the ones to audit.")
    if rows > MAX_ROWS:
        raise InputError(f"{source} is past the limit of {MAX_ROWS:,} rows. Audit a period or a sample.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{source} is past the limit of {MAX_CELLS:,} cells. Audit fewer rows or columns.")


def check_bytes(source: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise InputError(f"{source} is past the limit of {limit // 1024**3} GB, unpacked. Audit a period or a sample.")
