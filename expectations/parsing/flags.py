"""Yes and no, in any spelling."""

import re

import numpy as np

from expectations.errors import InputError
from expectations.names import folded, listed, nearest, shown
from expectations.parsing.cells import GAPS, Cells, Parsed
from expectations.table import ColumnRule

ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "ja", "oui", "sí", "wahr", "waar", "vrai"), "yes"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "nein", "nee", "non", "falsch", "onwaar", "faux"), "no"),
}
MOST_SPELLINGS = 50
MOST_VALUES_SHOWN = 10


def meaning(text: str) -> str:
    """One spelling for all that say the same: Yes, TRUE and 1.0; or FAIL, fail and Fail."""
    word = re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded(text)).removesuffix(".")
    return ANSWERS.get(word, word)


def read_answers(cells: Cells, *, expected: bool) -> np.ndarray | None:
    """1 and 0 if the column holds only yes and no. Unless that is `expected`, "unknown" makes it a category."""
    if len(cells.text) > MOST_SPELLINGS:
        return None
    filled = cells.filled if expected else ~cells.text.isin([*GAPS, "NA", "-"]).to_numpy()
    meanings = np.array([meaning(text) for text in cells.text], dtype=object)
    said = set(meanings[filled])
    # A column of nothing but F, or N, is more likely a code.
    convincing = expected or len(said) == 2 or (cells.text[filled].str.len() > 1).all()
    if not (said and said <= {"yes", "no"} and convincing):
        return None
    return np.where(filled, meanings == "yes", np.nan)[cells.index]


def parse_flag(cells: Cells, role: str, positive: str | None, negative: tuple[str, ...]) -> Parsed:
    """A column whose role needs yes or no."""
    meanings = np.array([meaning(text) for text in cells.text], dtype=object)
    yes, named_no = meaning(positive or "yes"), {meaning(value) for value in negative}
    filled = cells.filled | np.isin(meanings, [yes, *named_no])
    if positive and yes not in ("yes", "no") and set(meanings[filled]) == {yes}:
        filled = filled | (meanings == "none")  # Beside "major", "none" is the other answer.
    others = set(meanings[filled]) - {yes}
    if named_no or not positive:
        understood = others <= (named_no or {"no"})
    else:
        understood = len(others) <= 1 and not _misspelt(yes, others, set(meanings[filled]))
    if not understood:
        raise InputError(_complaint(cells, filled, meanings, role, positive))
    return Parsed(np.where(filled, meanings == yes, np.nan)[cells.index], ColumnRule("flag", positive=positive))


def _misspelt(yes: str, others: set[str], said: set[str]) -> bool:
    """A batch may hold no positive row, but a lone value that resembles `positive` is a typing error."""
    return yes not in said and nearest(yes, others, cutoff=0.9) is not None


def _complaint(cells: Cells, filled: np.ndarray, meanings: np.ndarray, role: str, positive: str | None) -> str:
    spelling, count = {}, dict.fromkeys(meanings[filled], 0)
    for word, text, rows in zip(meanings[filled], cells.text[filled], cells.counts[filled], strict=True):
        spelling.setdefault(word, text)
        count[word] += rows
    name, values = shown(cells.name), [spelling[word] for word in sorted(count, key=count.__getitem__, reverse=True)]
    start = f'{cells.source}: column "{name}" has {len(values):,} value{"s" * (len(values) != 1)}'
    needs = f"{'an' if role == 'outcome' else 'a'} {role}" if role in ("outcome", "decision") else f"`{role}`"
    if len(values) > MOST_VALUES_SHOWN:
        return f"{start}, but {needs} needs 2.\nName a column that says yes or no, or derive one."
    start += f" ({listed(values, MOST_VALUES_SHOWN)})"
    if role not in ("outcome", "decision"):
        return f"{start}, but {needs} needs yes and no, true and false, or 1 and 0. Recode it."
    guess = spelling.get(meaning(positive or "yes")) or nearest(positive or "", values) or values[-1]
    line = f'`{role}: {{column: {name}, positive: "{shown(guess)}"}}`'
    if positive and meaning(positive) not in count:
        return f'{start}, and `positive: "{shown(positive)}"` is not among them.\nName one of them, as in {line}.'
    if len(values) <= 2:
        return f"{start}, and it is not clear which means yes.\nName the positive one, as in {line}."
    rarest = cells.locate(int(cells.rows(meanings == meaning(values[-1]))[0]))
    return (
        f'{start}, but {needs} needs 2. The first "{shown(values[-1])}" is at {rarest}.\n'
        f"Name the positive one, as in {line}, and leave unknown {role}s empty or list them, as in "
        f'`read: {{missing: {{{name}: ["{shown(values[-1])}"]}}}}`. If several mean no, list them under `negative`.'
    )
