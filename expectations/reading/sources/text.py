"""A text file, packed or not: its size, checked before anything is held, and its encoding."""

import gzip
import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import charset_normalizer

from expectations.errors import InputError
from expectations.reading.limits import MAX_LINE_BYTES, check_bytes, check_shape

GZIP = b"\x1f\x8b"
ENCODINGS = {"ascii": "UTF-8", "utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
"""Open-ended detection misreads ordinary Windows-1252, so any other encoding must be named."""
SANE = 0.2


@dataclass(frozen=True)
class TextFile:
    path: Path
    source: str
    packed: bool
    encoding: str
    line_ends: int

    def open(self) -> IO[str]:
        encoding = "utf-8-sig" if self.encoding in ("UTF-8", "utf-8") else self.encoding
        return (gzip.open if self.packed else open)(self.path, "rt", encoding=encoding, newline="")  # type: ignore[operator]


def scan(path: Path, source: str, encoding: str | None, *, whole: bool) -> TextFile:
    """One pass in constant memory. A file that is to be held `whole` must keep within the limits."""
    with path.open("rb") as file:
        packed = file.read(len(GZIP)) == GZIP
    size, line_ends, sample = 0, 0, b""
    with gzip.open(path) if packed else path.open("rb") as file:
        while more := file.read(MAX_LINE_BYTES):
            block = more + file.readline(MAX_LINE_BYTES)
            if len(block) > MAX_LINE_BYTES and b"\n" not in more and b"\r" not in more:
                raise InputError(f"{source} has a line past the limit of 1 MB. Is it a table with one row a line?")
            size += len(block)
            line_ends += block.count(b"\n") or block.count(b"\r")
            if not sample and not block.isascii():
                sample = block + b" " * (len(block) % 2)  # In UTF-16 the closing line feed is half a character.
            if whole:
                check_bytes(source, size)
                check_shape(source, line_ends - 1, 1)
    return TextFile(path, source, packed, encoding or _encoding(sample, source), line_ends)


def undecodable(source: str) -> InputError:
    return InputError(
        f"{source} is not a table in the expected text encoding.\n"
        "Save it as UTF-8, or name its encoding in the spec, as in `read: {encoding: cp1250}`."
    )


def _encoding(sample: bytes, source: str) -> str:
    """Valid Unicode is taken however odd it looks. Nearly any bytes are valid Windows-1252, so that must look sane."""
    matches = charset_normalizer.from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=math.inf)
    fits = {name for match in matches for name in match.could_be_from_charset if name != "cp1252" or match.chaos < SANE}
    if not fits:
        raise undecodable(source)
    return next(label for name, label in ENCODINGS.items() if name in fits)
