"""Who may do what, and for which specs."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["inspector", "reviewer", "administrator"]
Duty = Literal["inspect", "review", "rule", "administer"]

DUTIES: dict[Role, tuple[Duty, ...]] = {
    "inspector": ("inspect",),
    "reviewer": ("review", "rule"),
    # Whoever makes the accounts and sets the number of approvals should not also give them.
    "administrator": ("inspect", "review", "administer"),
}


@dataclass(frozen=True)
class User:
    name: str
    role: Role = "inspector"
    specs: tuple[str, ...] = ()
    """The names of the specs that the account is limited to; none if it is not limited."""

    def may(self, duty: Duty, spec: str | None = None) -> bool:
        return duty in DUTIES[self.role] and (spec is None or not self.specs or spec in self.specs)

    def manages(self, other: User) -> bool:
        """A limited administrator reaches only accounts within their own limits, and so cannot widen those."""
        within = not self.specs or (bool(other.specs) and set(other.specs) <= set(self.specs))
        return self.may("administer") and within
