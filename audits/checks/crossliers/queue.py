"""The inspectors' queue: which crossliers are worth a look, and why, as plain data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from audits.checks.crossliers.usual import Profile
from audits.data.corrections import as_hex
from audits.data.fingerprints import doubted_column, fingerprints
from audits.data.records import Records

if TYPE_CHECKING:
    from riskmodels.crossliers import Crossliers

CSV_COLUMNS = ("row", "id", "declared", "suggested", "score", "reasons")
QUEUE_COLUMNS = (*CSV_COLUMNS, "key", "fingerprint", "column", "kind", "caution", "details", "similar", "values")

QUEUE_SHARE = 0.05  # A cap only: a row must also be doubtful to be queued.
SHORTEST_LIMIT, LONGEST_LIMIT = 50, 25_000  # Useful for a small table, and quick to publish for a huge one.
MOST_REASONS = 3  # What one sentence can hold.
MOST_VALUES = 30  # Each line of the queue stores its own values, so a wide table gives only its most relevant.
MOST_COMPARED_VALUES = 5  # Beside the reasons, in the table of similar records.
MOST_TELLING = 12  # Features searched for an odd value, which bounds the time for each line.
TELLING_BITS = 0.5  # A likelihood ratio of 1.4. A feature that says less is no reason.


def shortlist(found: Crossliers, judged: np.ndarray) -> np.ndarray:
    """The doubtful rows that no inspector has judged, highest score first, as places among the assessed rows.

    Every row of a level that cannot be recognised scores about zero, so such levels get half the queue at most.
    """
    assessment, labels = found.assessment, found.assessment.rows.labels
    limit = int(np.clip(QUEUE_SHARE * len(labels), SHORTEST_LIMIT, LONGEST_LIMIT))
    doubtful = np.flatnonzero(assessment.doubtful & ~np.isin(found.positions, judged))
    ranked = doubtful[np.argsort(-assessment.directed[doubtful], kind="stable")]
    vague = assessment.vague[labels[ranked]]
    return ranked[~vague | (np.cumsum(vague) <= limit // 2)][:limit]


def build_queue(records: Records, found: Crossliers, which: np.ndarray) -> pd.DataFrame:
    """One line for each of these assessed rows."""
    if len(which) == 0:
        return pd.DataFrame(columns=list(QUEUE_COLUMNS))
    assessment, positions = found.assessment, found.positions[which]
    reasons = found.reasons(which, random_state=records.spec.seed)
    labels, context = assessment.rows.labels, filter(None, [records.roles.entity, records.roles.time])
    writer = _Writer(
        found,
        [Profile.of(_in_words(records, values), labels) for _, values in found.features.items()],
        [Profile.of(records.frame[name].iloc[found.positions], labels) for name in context],
        records.frame[records.roles.id].to_numpy(dtype=object, na_value=None) if records.roles.id else None,
        np.argsort(-reasons.relevance, kind="stable")[:MOST_VALUES].tolist(),
        row_number=records.table.row_number,
        by_entity=records.roles.entity is not None,
    )
    kinds = ["surprising"] * len(which)
    if records.roles.category:
        kinds = np.where(assessment.rare[which], "rare", "inconsistent").tolist()
    lines = list(map(writer.line, which, kinds, reasons.suggested, reasons.bits, reasons.similar, strict=True))
    queue = pd.DataFrame(lines).assign(
        id=pd.Series([line["id"] for line in lines], dtype=object),
        key=as_hex(records.keys[positions]),
        fingerprint=fingerprints(records, positions),
        column=doubted_column(records),
        score=assessment.directed[which].round(3),
    )
    return queue[list(QUEUE_COLUMNS)]


def _in_words(records: Records, values: pd.Series) -> pd.Series:
    return values.map({0: "no", 1: "yes"}) if records.table.rules[str(values.name)].yes_no else values


@dataclass(frozen=True)
class _Writer:
    found: Crossliers
    profiles: list[Profile]
    context: list[Profile]
    """Whose record it is and when, which the scorer does not read."""
    ids: np.ndarray | None
    shown: list[int]
    """The features whose values come with every line."""
    row_number: Callable[[int], int]
    by_entity: bool

    def line(self, row: int, kind: str, suggested: int, bits: np.ndarray, similar: np.ndarray) -> dict[str, Any]:
        declared = self.found.assessment.rows.labels[row]
        ranked = np.argsort(-bits, kind="stable")[:MOST_TELLING].tolist()
        telling = [feature for feature in ranked if bits[feature] >= TELLING_BITS]
        odd = [feature for feature in telling if self.profiles[feature].is_odd(row, declared)][:MOST_REASONS]
        features = odd or telling[:MOST_REASONS]
        details = [self.profiles[feature].detail(row, declared, suggested, bits[feature]) for feature in features]
        compared = [*features, *self.shown[:MOST_COMPARED_VALUES]]
        caution = "" if kind == "rare" else self._caution(declared)
        return self._record(row, [*features, *self.shown]) | {
            "suggested": self.found.levels[suggested],
            "kind": kind,
            "reasons": f"{self._sentence(kind, declared, suggested, details, bool(odd))} {caution}".strip(),
            "caution": caution,
            "details": details,
            "similar": [self._record(other, compared) for other in similar],
        }

    def _record(self, row: int, features: list[int]) -> dict[str, Any]:
        position = int(self.found.positions[row])
        profiles = [*self.context, *(self.profiles[feature] for feature in features)]
        return {
            "row": self.row_number(position),
            "id": None if self.ids is None else self.ids[position],
            "declared": self.found.levels[self.found.assessment.rows.labels[row]],
            "values": {profile.name: profile.text(row) for profile in profiles},
        }

    def _caution(self, declared: int) -> str:
        """Inspectors do not read the report, so each record says itself when its score means little."""
        if self.found.assessment.weak:
            return "This score means little, as the data can hardly tell one kind of record from another."
        if self.found.assessment.vague[declared]:
            return (
                f'This score means little, as records with "{self.found.levels[declared]}" look much like all others.'
            )
        return ""

    def _who_declares(self, level: int) -> str:
        rows = self.found.assessment.rows
        count, witnesses = round(rows.prior[level] * len(rows.labels)), int(rows.witnesses[level])
        if self.by_entity and witnesses < count:
            return f"its {count:,} rows come from only {witnesses:,} {'entity' if witnesses == 1 else 'entities'}"
        return "no other row declares it" if count == 1 else f"only {count:,} rows declare it"

    def _sentence(self, kind: str, declared: int, suggested: int, details: list[dict[str, Any]], odd: bool) -> str:
        own, other = self.found.levels[declared], self.found.levels[suggested]
        if kind == "rare":
            declaring = self._who_declares(declared)
            return f'"{own}" is rare ({declaring}), which says little about this row; it also resembles "{other}".'
        opening = f'Declared "{own}", but looks like "{other}"'
        if kind == "surprising":
            opening = f'The outcome "{own}" is surprising, as the row looks like those with "{other}"'
        if not details:
            return f"{opening}: no single value sets it apart, only their combination."
        if not odd:
            together = " and ".join(f"{each['feature']} is {each['value']}" for each in details)
            return f'{opening}: {together}, which is commoner for "{other}".'
        labels = [f'usual for "{own}"', *["usual"] * (len(details) - 1)]
        values = (
            f"{each['feature']} is {each['value']} ({label}: {each['usual']})"
            for each, label in zip(details, labels, strict=True)
        )
        return f"{opening}: {'; '.join(values)}."
