"""From a path or a pattern to files, and from a file to its format's reader."""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.options import ReadOptions
from expectations.reading.sources.raw import Part, RawTable
from expectations.reading.sources.text import scan, undecodable
from expectations.reading.sources.typed import open_json_lines, open_parquet
from expectations.spelling import nearest

JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
MARKUP = (b"<htm", b"<!do", b"<tab", b"<?xm")


def find_files(path: Path) -> list[Path]:
    """The file itself, or a pattern's matches in natural order: part2 comes before part10."""
    with _reading(shown(path.name)):
        if path.is_file():
            return [path]
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, or several by a pattern such as {path.name}/*.csv.")
        if path.exists():
            raise InputError(f"{path} is not an ordinary file. Save the data to a file first.")
        # Brackets in the name of a folder that exists are not a pattern.
        folder = next(parent for parent in path.parents if parent.is_dir())
        pattern = re.sub(r"\*\*+(?!/)|(?<=[^/])\*\*+", "*", str(path.relative_to(folder)))
        files = [file for file in folder.glob(pattern) if file.is_file() and not file.name.startswith((".", "~$"))]
        if not files:
            similar = nearest(pattern, [file.name for file in folder.iterdir()], cutoff=0.8)
            hint = (
                f'Did you mean "{shown(similar)}"?' if similar else "A path in the spec starts from the spec's folder."
            )
            raise InputError(f"There is no file {path}. {hint}")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def digest_of(files: list[Path]) -> str:
    """For one file, what `sha256sum` prints; for several, the digest of their digests."""
    digests = []
    for path in files:
        with _reading(shown(path.name)), path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests[0] if len(digests) == 1 else hashlib.sha256("\n".join(digests).encode()).hexdigest()


def open_file(path: Path, wanted: Collection[str], options: ReadOptions, *, whole: bool = True) -> RawTable:
    """`wanted` holds the names that mark the header. A file that is not held `whole` may have any length."""
    source = shown(path.name)
    with _reading(source):
        raw = _open(path, source, wanted, options, whole)

    def parts() -> Iterator[Part]:
        with _reading(source):
            yield from raw.parts

    return replace(raw, parts=parts())


def _open(path: Path, source: str, wanted: Collection[str], options: ReadOptions, whole: bool) -> RawTable:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return open_parquet(path, source, whole=whole)
    if start == b"PK\x03\x04":
        from expectations.reading.sources.workbook import open_workbook

        return open_workbook(path, source, wanted, options)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{source} is an old or password-protected workbook. Save it as a plain .xlsx, or as CSV.")
    if start.lower() in MARKUP:
        raise InputError(f"{source} is a web page or XML, whatever its name says. Save it as .xlsx, or as CSV.")
    text = scan(path, source, options.encoding, whole=whole)
    if JSON_SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return open_json_lines(text)
    from expectations.reading.sources.delimited import open_delimited

    return open_delimited(text, wanted, options, whole=whole)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise undecodable(source) from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise InputError(f"{source} cannot be read: {cause}.") from None
