"""Guessing what a table's columns are for, from their names and their values. Every guess gives its reason."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audits.data.weights import names_a_weight, unusable
from expectations.leakage.columns import after_decision, can_judge, outcome_leaks, strengths
from expectations.messages import shown
from expectations.reading.parsing.flags import meaning
from expectations.reading.parsing.times import GLANCE, NEEDS_ORDER
from expectations.reading.table import Table

WORDS = {
    "outcome": "outcome|target|label|y|class|result|default(ed)?|fraud|violation|bad|recid|disease|churn(ed)?|found",
    "decision": "decision|tested|inspected|approved|accepted|granted|searched|frisked|audited|screened|selected|"
    "ordered",
    "status": "status",
    "random": "random|randomly|spot",
    "follow_up": "follow ?up|later",
    "time": "date|time|timestamp|year|month|quarter|week|period|wave",
    "birth": "birth|born|dob|built",
    "id": "id|key|number|no|nr|ref|uuid",
    "entity": "company|customer|client|patient|person|firm|importer|carrier|facility|account|borrower|household",
    "examiner": "examiner|inspector|assessor|auditor|reviewer|rater|grader|officer|judge|underwriter|adjuster|"
    "caseworker|surveyor|interviewer|radiologist|pathologist|physician|doctor|(inspected|examined|assessed) by",
    "about a person": "age|years|experience|tenure|rank|count|visits|notes?|comments?|score|rating|type|"
    "decision|result|outcome",
    "sensitive": "sex|gender|race|ethnicity|ethnic|religion|nationality|citizenship|disability",
    "perhaps sensitive": "age|marital|country|flag|foreign|language|hispanic",
    "score": "score|rating",
    "declared": "declared",
    "category": "category|type|kind|job|occupation",
    "code": "id|code|zip|postcode|precinct|district|office|region|type|chapter",
}
AMBIGUITIES = {
    rf"{NEEDS_ORDER}.*": "its dates read two ways: to use it, add `read: {dates: day-first}` or month-first",
    r"[-+]?\d+[.,]\d{3}|[-+]?\d{1,3}": 'its numbers read two ways: to use it, add `read: {decimal: ","}` or "."',
}
FEWEST_ROWS = 5
"""A pattern in fewer rows, such as that all differ or all are empty, is as likely chance."""
MOSTLY_FILLED = 0.7
"""A role needs most of its cells, but the latest months' results may still be to come."""
FEW_VALUES = 20
"""Up to here, values are answers or groups that a person could list. Beyond, they may name firms or people."""
MOST_GROUPS = 100
"""Even nationalities seldom number more in one table."""
LEAK_SAMPLE = 50_000
"""Enough to place a column's AUC within 0.01, and done in a second."""


@dataclass(frozen=True)
class Proposal:
    role: str
    column: str
    reason: str
    sure: bool = True
    positive: str | None = None


@dataclass
class Board:
    """The proposals so far, and the columns that are still free."""

    table: Table
    proposals: list[Proposal] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.frame = self.table.frame
        self.distinct = self.frame.nunique()

    def free(self, *kinds: str, named: str | None = None) -> list[str]:
        taken = {proposal.column for proposal in self.proposals if proposal.sure or proposal.role == "outcome"}
        columns = [name for name in self.frame if name not in taken and (not named or suggests(name, named))]
        return [name for name in columns if not kinds or self.table.rules[name].type in kinds]

    def binary(self, named: str | None = None) -> list[str]:
        return [name for name in self.free("numeric", "categorical", named=named) if self.distinct[name] == 2]

    def few_words(self, named: str) -> list[str]:
        """Columns that could be read as yes and no, if the spec said which word means which."""
        names = [name for name in self.free("categorical", named=named) if 2 <= self.distinct[name] < FEW_VALUES]
        return [name for name in names if not suggests(name, "sensitive") and not suggests(name, "perhaps sensitive")]

    def holder(self, role: str) -> Proposal | None:
        return next((proposal for proposal in self.proposals if proposal.role == role), None)

    def yes(self, name: str) -> tuple[pd.Series, str | None]:
        """The rows that say yes, and the value to name as positive where it is only the rarer one."""
        values = self.frame[name]
        if self.table.rules[name].yes_no:
            return values == 1, None
        counts = values.value_counts()
        rarer = next((level for level in counts.index if meaning(str(level)) == "yes"), counts.index[-1])
        return values == rarer, _spelled(rarer)

    def is_whole(self, name: str) -> bool:
        return self.table.rules[name].type == "numeric" and bool((self.frame[name].dropna() % 1 == 0).all())


def propose(table: Table) -> list[Proposal]:
    """Earlier guesses are the surer ones, and a column goes to the first that claims it."""
    board = Board(table)
    guesses: list[Callable[[Board], Iterator[Proposal]]] = [
        _ambiguous,
        _weight,
        _examiner,
        _ids,
        _free_text,
        _decision_and_outcome,
        _outcome_alone,
        _around_the_decision,
        _time,
        _entity,
        _sensitive,
        _score,
        _leaks,
        _category,
        _codes,
    ]
    for guess in guesses:
        for proposal in guess(board):
            board.proposals.append(proposal)
    return board.proposals


def suggests(name: str, role: str) -> bool:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()
    # A lone letter means something only as the whole name.
    return any(len(hit[0]) > 1 or hit[0] == words for hit in re.finditer(rf"\b(?:{WORDS[role]})\b", words))


def _spelled(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _ids(board: Board) -> Iterator[Proposal]:
    rows = len(board.frame)
    for name in sorted(board.free("numeric", "categorical", "text"), key=lambda name: not suggests(name, "id")):
        values, numeric = board.frame[name], board.table.rules[name].type == "numeric"
        # Measurements differ in most rows too, so numbers must differ in nearly all, and be named or counted off.
        if rows < FEWEST_ROWS or board.distinct[name] <= (0.95 if numeric else 0.5) * rows:
            continue
        if numeric and not (board.is_whole(name) and (suggests(name, "id") or np.ptp(values) == rows - 1)):
            continue
        if board.distinct[name] == rows and not board.holder("id") and not suggests(name, "time"):
            yield Proposal("id", name, "every row has its own value")
        elif rows >= FEW_VALUES and not suggests(name, "entity") and not suggests(name, "time"):
            yield Proposal("ignore", name, "most rows have their own value, so there is nothing to learn from it")


def _ambiguous(board: Board) -> Iterator[Proposal]:
    """The reader leaves as text a column that reads two ways."""
    for name in board.free("text"):
        for spelling, reason in AMBIGUITIES.items():
            if board.frame[name].dropna().head(GLANCE).str.fullmatch(spelling).mean() > 0.5:
                yield Proposal("ignore", name, reason)
                break


def _weight(board: Board) -> Iterator[Proposal]:
    plain = [name for name in board.free("numeric") if names_a_weight(name)]
    short = [name for name in board.free("numeric") if name.lower() in ("wt", "wgt")]
    for name in [*plain, *short][:1]:
        if unusable(board.frame[name]).any() or not board.frame[name].any():
            yield Proposal("weight", name, "its name suggests one, but every row needs a weight of 0 or more", False)
        else:
            yield Proposal("weight", name, "its name suggests a sampling weight; remove this line if it is a mass")


def _examiner(board: Board) -> Iterator[Proposal]:
    """Before the leaks, as only the tested rows may have one."""
    for name in board.free("numeric", "categorical", named="examiner"):
        rule, count = board.table.rules[name], board.distinct[name]
        if rule.yes_no or suggests(name, "about a person") or suggests(name, "sensitive"):
            continue
        worded = rule.type == "categorical"
        if (worded or board.is_whole(name)) and 2 <= count <= board.frame[name].count() / FEWEST_ROWS:
            # Numbers may as well count something, unless the name is one word or says that they are codes.
            sure = worded or name.isalpha() or suggests(name, "id") or suggests(name, "code")
            yield Proposal("examiner", name, f"its name suggests who recorded the outcome: one of {count:,}", sure)
            return


def _free_text(board: Board) -> Iterator[Proposal]:
    for name in board.free("text"):
        yield Proposal("ignore", name, "it has too many different values, or spells them in ways that conflict")


def _known_only_after(board: Board) -> Iterator[tuple[str, str, object]]:
    """Each outcome that is empty wherever a decision does not say yes, as the decision, the outcome and that yes."""
    binary = [name for name in board.binary() if not suggests(name, "sensitive")]
    decisions = board.frame[[name for name in binary if board.frame[name].notna().mean() >= MOSTLY_FILLED]]
    for outcome in binary:
        filled = board.frame[outcome].notna().to_numpy()
        if (~filled).sum() < FEWEST_ROWS:
            continue
        # A glance rules out nearly every pair of a wide table.
        glance = decisions.iloc[np.flatnonzero(filled)[:GLANCE]]
        for decision in glance.columns[(glance.to_numpy() == glance.to_numpy()[0]).all(axis=0)]:
            yes = glance[decision].iloc[0]
            tested = (decisions[decision] == yes).to_numpy()
            says_no = board.table.rules[decision].yes_no and yes != 1
            if not says_no and not filled[~tested].any() and filled[tested].mean() >= MOSTLY_FILLED:
                yield decision, outcome, yes


def _decision_and_outcome(board: Board) -> Iterator[Proposal]:
    """Of several pairs, the one whose names fit best, and then the one with most outcomes."""
    pairs = []
    for decision, outcome, value in _known_only_after(board):
        named = suggests(decision, "decision") + suggests(outcome, "outcome")
        pairs.append((named, board.frame[outcome].count(), decision, outcome, value))
    if not pairs:
        return
    named, _, decision, outcome, value = max(pairs, key=lambda pair: pair[:2])
    if not named and board.binary("outcome"):
        return  # More likely a question that is only asked after a yes, beside a real outcome.
    positive = None if board.table.rules[decision].yes_no else _spelled(value)
    yield Proposal("decision", decision, f'"{shown(outcome)}" is empty wherever this says no', positive=positive)
    yield _outcome(board, outcome, f'it has two values, known only where "{shown(decision)}" says yes', sure=True)


def _outcome(board: Board, name: str, reason: str, *, sure: bool) -> Proposal:
    positive = board.yes(name)[1]
    return Proposal("outcome", name, reason + ("; check that `positive` is right" if positive else ""), sure, positive)


def _outcome_alone(board: Board) -> Iterator[Proposal]:
    if board.holder("outcome"):
        return
    if named := board.binary("outcome"):
        yield _outcome(board, named[-1], "it has two values, and its name suggests an outcome", sure=True)
    elif worded := [*board.few_words("outcome"), *board.few_words("status")]:
        yield _to_be_spelled_out("outcome", worded[0])
    elif binary := [
        name for name in board.binary() if not suggests(name, "sensitive") and not suggests(name, "decision")
    ]:
        yield _outcome(board, binary[-1], "it is the last column with two values", sure=False)


def _to_be_spelled_out(role: str, name: str) -> Proposal:
    return Proposal(role, name, "its name suggests one; `riskscope check` will ask which values mean yes and no", False)


def _around_the_decision(board: Board) -> Iterator[Proposal]:
    answers = [name for name in board.binary() if board.table.rules[name].yes_no]
    if not board.holder("decision"):
        if named := [name for name in answers if suggests(name, "decision")]:
            reason = "its name suggests one; the outcome must be empty where it says no"
            yield Proposal("decision", named[0], reason, sure=False)
        elif worded := board.few_words("decision"):
            yield _to_be_spelled_out("decision", worded[0])
        return
    for role, reason in (("random", "rows chosen at random"), ("follow_up", "an outcome learned later")):
        for name in [name for name in answers if suggests(name, role)][:1]:
            yield Proposal(role, name, f"it says yes or no, and its name suggests {reason}")


def _time(board: Board) -> Iterator[Proposal]:
    years = [
        name for name in board.free("numeric", named="time") if board.frame[name].dropna().between(1900, 2100).all()
    ]
    times = [name for name in (*board.free("time"), *filter(board.is_whole, years)) if board.distinct[name] > 1]
    times = [
        name for name in times if not suggests(name, "birth") and board.frame[name].notna().mean() >= MOSTLY_FILLED
    ]
    if times:
        fullest = max(times, key=lambda name: board.frame[name].count())
        doubt = "" if len(times) == 1 else ", as do others: it should be when the row arose"
        if any(remark.code == "stray_text" and remark.column == fullest for remark in board.table.remarks):
            doubt = ", but other text too: correct that first"
        yield Proposal("time", fullest, f"it holds {'years' if fullest in years else 'dates'}{doubt}", not doubt)


def _entity(board: Board) -> Iterator[Proposal]:
    for name in board.free("numeric", "categorical", named="entity"):
        coded = board.table.rules[name].type == "categorical" or (board.is_whole(name) and suggests(name, "id"))
        if coded and board.distinct[name] >= FEW_VALUES:
            sure = suggests(name, "id") or board.distinct[name] > MOST_GROUPS
            yield Proposal("entity", name, f"its {board.distinct[name]:,} values repeat across rows", bool(sure))
            return


def _sensitive(board: Board) -> Iterator[Proposal]:
    for name in board.free("numeric", "categorical"):
        if suggests(name, "sensitive") and 1 < board.distinct[name] <= MOST_GROUPS:
            yield Proposal("sensitive", name, "its name suggests a protected attribute")
        elif suggests(name, "perhaps sensitive"):
            yield Proposal("sensitive", name, "may be protected where you are", sure=False)


def _score(board: Board) -> Iterator[Proposal]:
    for name in board.free("numeric", named="score")[:1]:
        reason = "its name suggests an existing model's output; add `higher: better` if high is good"
        yield Proposal("score", name, reason, sure=False)


def _leaks(board: Board) -> Iterator[Proposal]:
    """The audit's own test, so that the draft never offers a model what the audit would take away."""
    decision, outcome = board.holder("decision"), board.holder("outcome")
    if decision and not decision.sure:
        yield Proposal("ignore", decision.column, "it seems to be the decision; remove this line if you name it so")
    if decision:
        values = board.frame[decision.column]
        tested = (values.map(_spelled) == decision.positive if decision.positive else values == 1).to_numpy()
        for name in board.free():
            if after_decision(board.frame[name], tested, None):
                yield Proposal("ignore", name, "it is recorded only after the decision, so it is not known beforehand")
    if not outcome or board.distinct[outcome.column] > 2:
        return
    rows = board.frame.dropna(subset=outcome.column)
    rows = rows.sample(min(len(rows), LEAK_SAMPLE), random_state=0)
    labels, features = board.yes(outcome.column)[0][rows.index].to_numpy(float), rows[board.free()]
    if can_judge(labels) and len(features.columns):
        found = strengths(features, labels, np.arange(len(rows)), 0)
        for leak in outcome_leaks(features, labels, found):
            reason = f'it gives "{shown(outcome.column)}" away (AUC {found[leak.column].auc.value:.2f} alone)'
            yield Proposal("ignore", leak.column, reason)


def _category(board: Board) -> Iterator[Proposal]:
    if declared := board.free("categorical", named="declared"):
        yield Proposal("category", declared[0], "its name says that the subject declared it")
    elif named := board.free("categorical", named="category"):
        yield Proposal("category", named[0], "use it if subjects declare it, and might do so falsely", sure=False)


def _codes(board: Board) -> Iterator[Proposal]:
    for name in board.free("numeric", named="code"):
        if board.is_whole(name) and board.distinct[name] > 2:
            yield Proposal("categorical", name, "it holds whole numbers, and its name suggests codes")
