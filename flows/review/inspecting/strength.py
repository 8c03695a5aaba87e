"""A score in words. In bits, it is the odds that the declaration is false, at the most that the data allows."""

STRENGTHS = (
    # Even odds or better.
    (0.0, "Strong lead", "Its values fit far better elsewhere. That is a reason to look, not proof."),
    # 1 to 16, from where the scorer calls a record doubtful by its score alone.
    (-4.0, "Moderate lead", "Together, its values are unusual for what was declared. Many such records are right."),
    (-float("inf"), "Faint lead", "Its values are only a little unusual. Most such records are right."),
)


def strength(score: float) -> tuple[str, str]:
    """A label, and what it means."""
    return next((label, meaning) for least, label, meaning in STRENGTHS if score >= least)
