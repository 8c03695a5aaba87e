"""Which roles one column may hold together."""

from collections.abc import Mapping
from itertools import combinations

from expectations.messages import shown
from expectations.roles import Roles

COMPATIBLE_ROLES = [
    {"features", "anchors", "sensitive", "category", "categorical", "within", "stable"},
    {"features", "anchors", "sensitive", "category", "categorical", "within", "proxies"},
    {"decision_only", "sensitive", "category", "categorical", "within"},
    {"decision_only", "entity", "categorical", "within"},
    {"entity", "sensitive", "features", "anchors"},
    {"time", "features", "anchors", "within"},
    {"id", "entity", "categorical"},
    {"examiner", "categorical"},
    {"ignore", "categorical", "within"},
]


def check_roles(holders: Mapping[str, str | tuple[str, ...] | None], roles: Roles) -> None:
    """`holders` gives the column or columns under each of the spec's keys."""
    held: dict[str, list[str]] = {}
    for role, names in holders.items():
        for name in [names] if isinstance(names, str) else names or ():
            held.setdefault(name, []).append(role)
    features = set(roles.features_of(list(held)))
    for name, its_roles in held.items():
        for first, second in combinations(its_roles, 2):
            if not any({first, second} <= group for group in COMPATIBLE_ROLES):
                raise ValueError(f'Column "{shown(name)}" is under both `{first}` and `{second}`. Keep one')
        if name not in features and (needy := {"anchors", "stable", "proxies"}.intersection(its_roles)):
            raise ValueError(f'Column "{shown(name)}" is under `{min(needy)}`, so it must be under `features` too')
