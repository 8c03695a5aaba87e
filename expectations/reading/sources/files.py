"""From a path or a pattern to files, and from a file to its format's reader."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote
from zipfile import BadZipFile

import pyarrow as pa

from expectations.errors import InputError
from expectations.messages import listed, shown
from expectations.reading.options import ReadOptions
from expectations.reading.sources.delimited import open_delimited
from expectations.reading.sources.raw import Part, RawTable, Wanted
from expectations.reading.sources.statistical import READERS, open_statistical
from expectations.reading.sources.text import ZIP, members, scan, undecodable
from expectations.reading.sources.typed import open_feather, open_json, open_parquet
from expectations.spelling import nearest

MARKUP = (b"<htm", b"<!do", b"<tab", b"<?xm")
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(path: Path) -> list[Path]:
    """The file itself, a folder's Parquet files or a pattern's matches, in natural order: part2 before part10."""
    with _reading(shown(path.name)):
        if path.is_file():
            return [path]
        if path.is_dir():
            return _parquet_files(path)
        if path.exists():
            raise InputError(f"{path} is not an ordinary file. Save the data to a file first.")
        # Brackets in the name of a folder that exists are not a pattern.
        folder = next(parent for parent in path.parents if parent.is_dir())
        pattern = re.sub(r"\*\*+(?!/)|(?<=[^/])\*\*+", "*", str(path.relative_to(folder)))
        files = [file for file in folder.glob(pattern) if file.is_file() and not file.name.startswith((".", "~$"))]
        if not files:
            similar = nearest(pattern, [file.name for file in folder.iterdir()], cutoff=0.8)
            hint = f'Did you mean "{shown(similar)}"?' if similar else "A spec's paths start from its folder."
            raise InputError(f"There is no file {path}. {hint}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _parquet_files(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise InputError(f"{folder} is a Delta table, whose files also hold deleted rows. Export it as Parquet.")
    if not any(folder.rglob("*.parquet")):
        raise InputError(f"{folder} is a folder without Parquet files. Name a file, or a pattern such as */*.csv.")
    files = find_files(folder / "**" / "*.parquet")
    return [file for file in files if not re.search(r"(^|/)[_.]", file.relative_to(folder).as_posix())]


def digest_of(files: list[Path]) -> str:
    """For one file, what `sha256sum` prints; for several, the digest of their digests and partitions."""
    digests = []
    for path in files:
        with _reading(shown(path.name)), path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    partitions = [value for path in files for value in _partitions(path).values()]
    return digests[0] if len(files) == 1 else hashlib.sha256("\n".join(digests + partitions).encode()).hexdigest()


def open_file(path: Path, wanted: Wanted, options: ReadOptions, *, whole: bool = True) -> RawTable:
    """A file that is not held `whole` may have any length."""
    source = shown(path.name)
    with _reading(source):
        raw = _open(path, source, wanted, options, whole)
    added = {name: value for name, value in _partitions(path).items() if name not in raw.names}
    values = [pa.scalar(None if value == NO_PARTITION else value, pa.string()) for value in added.values()]

    def parts() -> Iterator[Part]:
        with _reading(source):
            for columns, positions in raw.parts:
                yield Part([*columns, *(pa.repeat(value, len(positions)) for value in values)], positions)

    return replace(raw, names=[*raw.names, *added], parts=parts())


def _partitions(path: Path) -> dict[str, str]:
    """The columns that a data lake keeps in the names of folders, as in year=2024/."""
    folders = [*takewhile(re.compile("[^=]+=").match, reversed(path.absolute().parent.parts))]
    return {unquote(name): unquote(value) for name, value in (each.split("=", 1) for each in reversed(folders))}


def _open(path: Path, source: str, wanted: Wanted, options: ReadOptions, whole: bool) -> RawTable:
    with path.open("rb") as file:
        start = file.read(6)
    names = members(path) if start.startswith(ZIP) else [path.name]
    if start.startswith(b"\xd0\xcf\x11\xe0") or "[Content_Types].xml" in names:
        from expectations.reading.sources.workbook import open_workbook

        return open_workbook(path, source, wanted, options, zipped=start.startswith(ZIP))
    if len(names) != 1:
        raise InputError(f"{source} is a binary archive of {listed(names, 3) or 'nothing'}. Unpack it, or save as CSV.")
    if start.startswith(b"PAR1"):
        return open_parquet(path, source, whole=whole)
    if start == b"ARROW1":
        return open_feather(path, source)
    if path.suffix.lower() in READERS:
        return open_statistical(path, source, options.encoding)
    if start.lower().startswith(MARKUP):
        raise InputError(f"{source} is a web page or XML, whatever its name says. Save it as .xlsx, or as CSV.")
    if re.search(r"\.(jsonl?|ndjson)(\.\w+)?$", names[0].lower()):
        return open_json(scan(path, source, options.encoding, whole=whole, lines=False))
    return open_delimited(scan(path, source, options.encoding, whole=whole), wanted, options, whole=whole)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise undecodable(source) from None
    except (OSError, EOFError, zlib.error, BadZipFile, pa.ArrowException, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short, or has a password"
        raise InputError(f"{source} cannot be read: {cause}.") from None
