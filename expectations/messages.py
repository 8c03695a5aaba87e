"""Users' text within a message: short, safe to print, and in a sentence."""

import re
from collections.abc import Iterable

from expectations.spelling import nearest

LONGEST_SHOWN = 60
# Control characters, marks that reorder the text around them, and halves of characters.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A whole message or page, without the characters by which a cell could drive a terminal or disguise itself."""
    return UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def shown(text: object) -> str:
    """One name or value within a message: short, on one line, and with what cannot be seen spelled out."""
    text = str(text)
    text = text if len(text) <= LONGEST_SHOWN else text[: LONGEST_SHOWN - 3] + "..."
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def listed(values: Iterable[object], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    values = list(values)
    words = (
        [*map(shown, values[:most]), f"{len(values) - most:,} more"]
        if len(values) > most + 1
        else [*map(shown, values)]
    )
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, among: Iterable[str]) -> str:
    """A sentence that offers the nearest name, or else what there is."""
    among = list(among)
    if match := nearest(name, among):
        return f'Did you mean "{shown(match)}"?'
    return f"There is: {listed(among, 20)}." if among else ""
