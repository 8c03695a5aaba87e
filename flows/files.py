"""The workspace's files: written whole or not at all, and read back."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """A draft that takes the path's place when the block ends well. Only its owner can read a `private` one."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(0o600 if private else 0o666, exist_ok=False)
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def replace_text(path: Path, text: str, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(text.encode())


def keep_private(*files: Path) -> None:
    """For their owner alone, also when they are copied out of their folder with their modes."""
    for file in files:
        with suppress(PermissionError, FileNotFoundError):  # It is another user's, who chose to share it, or has gone.
            file.chmod(0o600)


def read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    # pandas would hand Arrow's threads a Python file, which aborts a process that ends soon after.
    return ParquetFile(path).read(use_threads=False).to_pandas(use_threads=False)
