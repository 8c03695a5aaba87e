"""The stable features and the proxies that the spec names, as far as a model may read them."""

from audits.data.records import Records
from audits.results import Skip
from expectations.messages import listed


def shift_roles(records: Records) -> tuple[list[str], list[str]]:
    shift = records.spec.shift
    if not (shift.stable and shift.proxies):
        raise Skip(
            "The spec does not say which features are stable and which are proxies. "
            "Add `shift: {stable: [...], proxies: [...]}`."
        )
    stable, proxies = ([name for name in names if name in records.features] for names in (shift.stable, shift.proxies))
    if not (stable and proxies):
        barred = shift.proxies if stable else shift.stable
        raise Skip(
            f"No model may read {listed(barred)}, which leaves no {'proxy' if stable else 'stable feature'}. "
            "Name other columns under `shift`, or list these under `columns.features`."
        )
    return stable, proxies
