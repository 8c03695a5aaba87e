"""A text file, packed or not: its size, checked before anything is held, and its encoding."""

import gzip
import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import chardet

from expectations.errors import InputError
from expectations.reading.limits import MAX_LINE_BYTES, check_bytes, check_shape

ZIP = b"PK\x03\x04"
ENCODINGS = {"ascii": "UTF-8", "utf-8": "UTF-8", "utf-8-sig": "UTF-8", "utf-16": "UTF-16", "cp1252": "Windows-1252"}
"""Open-ended detection misreads ordinary Windows-1252, so any other encoding must be named."""
OTHER_SCRIPT = re.compile(rb"([\x80-\x9f\xa1-\xff])(?!\1)[\x80-\x9f\xa1-\xff]{3}")
"""Nearly any bytes are valid Windows-1252, but its languages do not put four accents or signs in a row."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    source: str
    encoding: str
    line_ends: int

    def open(self) -> IO[str]:
        encoding = "utf-8-sig" if self.encoding.lower() == "utf-8" else self.encoding
        return io.TextIOWrapper(unpacked(self.path), encoding, newline="")


def members(path: Path) -> list[str]:
    """The files in a zip archive, without the folders and the notes that macOS adds."""
    with zipfile.ZipFile(path) as archive:
        return [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX/)", name)]


def unpacked(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(len(ZIP))
    if start == ZIP:
        with zipfile.ZipFile(path) as archive:
            return archive.open(members(path)[0])
    return gzip.open(path) if start.startswith(b"\x1f\x8b") else path.open("rb")


def scan(path: Path, source: str, encoding: str | None, *, whole: bool, lines: bool = True) -> TextFile:
    """One pass in constant memory. A file that is to be held `whole` must keep within the limits."""
    size, line_ends, sample = 0, 0, b""
    with unpacked(path) as file:
        while more := file.read(MAX_LINE_BYTES):
            block = more + file.readline(MAX_LINE_BYTES)
            if lines and len(block) > MAX_LINE_BYTES and b"\n" not in more and b"\r" not in more:
                raise InputError(f"{source} has a line past the limit of 1 MB. Is it a table with one row a line?")
            size += len(block)
            line_ends += block.count(b"\n") or block.count(b"\r")
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
            if whole:
                check_bytes(source, size)
                check_shape(source, line_ends - 1 if lines else 0, 1)
    return TextFile(path, source, encoding or _encoding(sample.rstrip(b"\0\x1a"), source), line_ends)


def undecodable(source: str) -> InputError:
    return InputError(
        f"{source} is not a table in the expected text encoding.\n"
        "Save it as UTF-8, or name its encoding in the spec, as in `read: {encoding: cp1250}`."
    )


def _encoding(sample: bytes, source: str) -> str:
    found = chardet.detect(sample, max_bytes=2 * MAX_LINE_BYTES, include_encodings=ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        raise InputError(
            f"{source} is a binary file ({found['mime_type']}) of no supported format. Export it as CSV.\n"
            "If it is text with control characters, name its encoding in the spec, as in `read: {encoding: utf-8}`."
        )
    if found["encoding"] == "cp1252" and OTHER_SCRIPT.search(sample):
        raise undecodable(source)
    return ENCODINGS[found["encoding"]]
