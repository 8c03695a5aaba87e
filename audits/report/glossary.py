"""The terms that a report may use, in plain words."""

import re
from collections.abc import Iterable, Iterator

from audits.results import Figure, Section

# A pattern that finds the term in use, the term, and its meaning.
TERMS = [
    ("", "Critical, warning, note", "Settle a critical finding before anyone relies on the data or the model. "
     "A warning is unlikely to be chance, and large enough to look into. A note is background or a lead."),
    ("", "Interval", "The values that the data cannot rule out, with 95% confidence unless it says otherwise."),
    ("anchor", "Anchor", "A column that past decisions are assumed to have weighed in proportion to its risk. "
     "Other columns are judged against the anchors."),
    ("auc", "AUC", "How often a model ranks a case above a row that is not one. 0.5 is guessing and 1 is perfect."),
    ("bits", "Bits", "The unit of a crosslier's score. Each further bit doubles the odds against the record."),
    ("brier", "Brier score, log loss", "How far the stated risks are from what happened. Lower is better."),
    ("calibration", "Calibration", "Whether a stated risk comes true that often."),
    ("champion|challenger", "Candidate, challenger, champion", "Each run fits several candidate models. One is "
     "picked as the challenger, which replaces the champion, the model in use, only if it passes the promotion test."),
    ("cases?", "Case", "A row that has the outcome."),
    ("crosslier", "Crosslier", "A record whose values look unlike the category that it declares."),
    ("entity", "Entity", "The person or firm that a row is about, where several rows can share one."),
    ("gini", "Gini", "Twice the AUC, less one. 0 is guessing and 1 is perfect."),
    ("held-out", "Held-out rows", "Rows kept from the models while they learn, and used only to judge them."),
    ("impact ratio", "Impact ratio", "How often a group gets the result that is good for it, over the rate of the "
     "group that gets it most. 1 is the best, and below 0.8 fails the four-fifths rule."),
    ("ks", "KS", "The widest gap in selection rate that any threshold would give: between a group and the rest, or "
     "between cases and other rows."),
    ("lift", "Lift", "How many times as many cases a list holds as a random one of its length."),
    ("monotone", "Monotone", "The risk moves only one way as a column rises, with all else as it is."),
    ("odds", "Odds", "The chance that something happens, over the chance that it does not."),
    ("prevalence", "Prevalence", "The share of all rows, tested or not, that have the outcome."),
    ("prox(y|ies)", "Proxy", "A column that stands in for another."),
    ("psi", "PSI", "How far a column's values have moved: 0 is not at all, and 0.25 is a lot."),
    ("sensitive auc", "Sensitive AUC", "How well a model's scores tell a group from the rest. At 0.5 they do not."),
    ("standard deviation", "Standard deviation", "A typical distance of a column's values from their mean."),
    ("tested", "Tested", "A row whose outcome could be seen, because it was chosen: tested, say, or approved."),
    ("validation row", "Validation rows", "Rows on which one candidate is picked, so that the held-out rows stay a "
     "fair test of it."),
]  # fmt: skip


def glossary(sections: Iterable[Section]) -> dict[str, str]:
    """Only the terms that these checks used."""
    ran = [section for section in sections if section.status == "ran"]
    return _terms_in(words for section in ran for words in (*_texts(section), *section.result.assumptions))


def first_uses(sections: Iterable[Section]) -> dict[str, dict[str, str]]:
    """For each check, in reading order, the terms that it is the first to use."""
    explained, terms = set(_terms_in(())), {}
    for section in sections:
        used = _terms_in(_texts(section) if section.status == "ran" else ())
        terms[section.check] = {term: meaning for term, meaning in used.items() if term not in explained}
        explained |= set(used)
    return terms


def _terms_in(texts: Iterable[str]) -> dict[str, str]:
    text = " ".join(texts).lower()
    return {term: meaning for pattern, term, meaning in TERMS if not pattern or re.search(rf"\b({pattern})s?\b", text)}


def _texts(section: Section) -> Iterator[str]:
    result = section.result
    yield from (section.title, result.lead, *(finding.summary for finding in result.findings))
    for exhibit in result.exhibits:
        yield from (exhibit.title, exhibit.caption)
        yield from (exhibit.x_label, exhibit.y_label) if isinstance(exhibit, Figure) else map(str, exhibit.frame)
