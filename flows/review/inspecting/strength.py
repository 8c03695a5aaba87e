"""A score in words. They say how unusual a record is, and not that it is false: an honest one can score high."""

import math

STRENGTHS = (
    # From 0 bits, it fits its category no better than records that are plainly something else.
    (0.0, "Very unusual", "Its values fit far better elsewhere. That is a reason to look, not proof."),
    # From here on, the scorer queues a record for its score alone.
    (-4.0, "Unusual", "Together, its values are unusual for what was declared. Many such records are right."),
    (-math.inf, "Slightly unusual", "Its values speak only faintly against what was declared. It is probably right."),
)


def strength(score: float) -> tuple[str, str]:
    """A label, and what it means."""
    return next((label, meaning) for least, label, meaning in STRENGTHS if score >= least)
