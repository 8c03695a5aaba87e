"""Yes and no, in any spelling."""

import re

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.messages import counted, shown
from expectations.reading.parsing.cells import GAPS, Cells, Parsed
from expectations.reading.table import ColumnRule, Remark
from expectations.spelling import folded, nearest

ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "ja", "oui", "sí", "wahr", "waar", "vrai"), "yes"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "nein", "nee", "non", "falsch", "onwaar", "faux"), "no"),
}
LIKELY_YES = re.compile("approv|accept|grant|test|inspect|positive|fail|default|charged|bad|fraud", re.IGNORECASE)
MOST_SPELLINGS = 50
MOST_VALUES_SHOWN = 10


def meaning(text: str, answers: dict[str, str] = ANSWERS) -> str:
    """One spelling for all that say the same: Yes, TRUE and 1.0; or FAIL, fail and Fail."""
    return answers.get(word := spelling(text), word)


def spelling(text: str) -> str:
    """Without the differences in writing that mean nothing: letter case, a full stop, or the .0 of a whole number."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", folded(text)).removesuffix(".")


def place_in(order: tuple[str, ...], text: str) -> float:
    """Of a grade, from 0; NaN if it is none. Only where the two grades are yes and no does F stand for false."""
    key = meaning if sorted(map(meaning, order)) == ["no", "yes"] else spelling
    grades = list(map(key, order))
    return grades.index(key(text)) if key(text) in grades else np.nan


def _answers_in(cells: Cells) -> dict[str, str]:
    """Beside N for normal or P for pass, F does not stand for false."""
    spellings = set(cells.text[cells.filled].str.lower())
    lone_letter = len(spellings) > 1 and len(spellings & {"t", "f"}) == 1
    return {word: answer for word, answer in ANSWERS.items() if not (lone_letter and word in ("t", "f"))}


def read_answers(cells: Cells, *, expected: bool) -> np.ndarray | None:
    """1 and 0 if the column holds only yes and no. Unless that is `expected`, "unknown" makes it a category."""
    if len(cells.text) > MOST_SPELLINGS:
        return None
    filled = cells.filled if expected else ~cells.text.isin([*GAPS, "NA", "-"]).to_numpy()
    answers = _answers_in(cells)
    meanings = np.array([meaning(text, answers) for text in cells.text], dtype=object)
    said = set(meanings[filled])
    # A column of nothing but F, or N, is more likely a code.
    convincing = expected or len(said) == 2 or (cells.text[filled].str.len() > 1).all()
    if not (said and said <= {"yes", "no"} and convincing):
        return None
    return np.where(filled, meanings == "yes", np.nan)[cells.index]


def parse_flag(cells: Cells, role: str, positive: str | None, negative: tuple[str, ...]) -> Parsed:
    """A column whose role needs yes or no."""
    answers = _answers_in(cells)
    meanings = np.array([meaning(text, answers) for text in cells.text], dtype=object)
    yes, named_no = meaning(positive or "yes", answers), {meaning(value, answers) for value in negative}
    filled = cells.filled | np.isin(meanings, [yes, *named_no])
    if yes not in ("yes", "no") and set(meanings[filled]) == {yes}:
        # Beside "major", "none" is the other answer.
        filled = filled | np.isin(meanings, ["-"] if yes == "+" else ["none", "nil"])
    said = set(meanings[filled])
    if named_no or not positive:
        understood = said <= {yes, *(named_no or {"no"})}
    else:
        # A batch may hold no positive row, but a lone value that resembles `positive` is a typing error.
        understood = len(said - {yes}) <= 1 and (yes in said or not nearest(yes, said, cutoff=0.9))
    if not understood:
        raise InputError(_complaint(cells, np.where(filled, meanings, np.nan), role, positive, yes))
    values = np.where(filled, meanings == yes, np.nan)[cells.index]
    remarks = [_only_yes(cells, positive)] if role == "decision" and said == {yes} and not filled.all() else []
    return Parsed(values, ColumnRule("flag", positive=positive), remarks)


def _only_yes(cells: Cells, positive: str | None) -> Remark:
    line = f'decision: {{column: {shown(cells.name)}, positive: "{shown(positive or "yes")}", negative: [""]}}'
    text = "says yes or nothing. Its empty cells were read as not decided yet."
    return cells.remark("no_refusals", "warning", text, f"If empty means no, write `{line}`.")


def _complaint(cells: Cells, meanings: np.ndarray, role: str, positive: str | None, yes: str) -> str:
    said = pd.DataFrame({"text": cells.text, "rows": cells.counts}).groupby(meanings, sort=False)
    said = said.agg({"text": "first", "rows": "sum"}).sort_values("rows", ascending=False, kind="stable")["text"]
    name, values = shown(cells.name), said.tolist()
    start = f'{cells.source}: column "{name}" has {counted(len(values), "value")}'
    needs = {"outcome": "an outcome", "decision": "a decision"}.get(role, f"`{role}`")
    if len(values) > MOST_VALUES_SHOWN:
        return f"{start}, but {needs} needs 2.\nName a column that says yes or no, or derive one."
    start += f" ({', '.join(map(shown, values))})"
    if role not in ("outcome", "decision"):
        return f"{start}, but {needs} needs yes and no, true and false, or 1 and 0. Recode it."
    guess = said.get(yes) or nearest(positive or "", values) or next(filter(LIKELY_YES.match, values), values[-1])
    line = f'`{role}: {{column: {name}, positive: "{shown(guess)}"}}`'
    if positive and yes not in said:
        return f'{start}, and `positive: "{shown(positive)}"` is not among them.\nName one of them, as in {line}.'
    if len(values) <= 2:
        return f"{start}, and it is not clear which means yes.\nName the positive one, as in {line}."
    odd = said[said != guess].drop("no", errors="ignore")
    rarest, place = shown(odd.iloc[-1]), cells.locate(int(cells.rows(meanings == odd.index[-1])[0]))
    return (
        f'{start}, but {needs} needs 2. The first "{rarest}" is at {place}.\n'
        f"Name the positive one, as in {line}, and leave unknown {role}s empty or list them, as in "
        f'`read: {{missing: {{{name}: ["{rarest}"]}}}}`. If several mean no, list them under `negative`.'
    )
