"""Reading the table that a spec names."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from audits.data.sensitive import check_bands
from audits.data.weights import weighted_rows
from audits.spec import Query, Spec
from expectations.derived import days_before, derive, is_derived, kind_of_gap, sources
from expectations.errors import InputError
from expectations.messages import shown
from expectations.reading.limits import MAX_LEVELS
from expectations.reading.options import ReadOptions
from expectations.reading.parsing.times import PERIOD_NUMBERS
from expectations.reading.reader import Data, read
from expectations.reading.table import ColumnRule, Remark, Table
from expectations.roles import Roles


def load_table(
    spec: Spec, data: Path | str | pd.DataFrame | None = None, *, known: Mapping[str, ColumnRule] | None = None
) -> Table:
    """The spec's table, or `data` in its place. `known` holds the rules that read the reference rows."""
    table = read(_data_of(spec) if data is None else data, spec.roles, _options(spec), known, own=bool(spec.model))
    check_bands(table, spec.columns.attributes)
    _check_levels(spec.roles, table)
    _check_ages(spec, table)
    return weighted_rows(_with_derived(table, spec.roles, known or {}), spec.roles.weight)


def _options(spec: Spec) -> ReadOptions:
    """Among numbers that are to be cut into bands, a word for unknown is a gap and no stray text."""
    missing = dict(spec.read.missing)
    for attribute in spec.columns.attributes:
        if attribute.bands and attribute.unknown:
            missing[attribute.column] = (*missing.get(attribute.column, ()), *attribute.unknown)
    return spec.read.model_copy(update={"missing": missing})


def _with_derived(table: Table, roles: Roles, known: Mapping[str, ColumnRule]) -> Table:
    """With the features that are made from others, and those that the champion may read."""
    rules, features = dict(table.rules), roles.features_of(list(table.rules))
    dated = {name for name, rule in rules.items() if rule.type == "time" and rule.counts != PERIOD_NUMBERS}
    dates = [name for name in features if name in dated and name not in (roles.time, *roles.mentioned)]
    names = [kind_of_gap(name) for name, kinds in table.gaps.items() if name in features and _several(kinds)]
    names += [days_before(name, roles.time) for name in dates if roles.time in dated]
    for name in filter(is_derived, known):
        if set(made_of := sources(name)) <= (dated if len(made_of) > 1 else set(rules)):
            names.append(name)
    derived = derive(table.frame, table.gaps, dict.fromkeys(names))
    for name, values in derived.items():
        levels = tuple(getattr(values, "categories", ()))
        rules[name] = ColumnRule("categorical", levels=levels) if levels else ColumnRule("numeric", unit="days")
    remarks = (*table.remarks, *(_not_used(name) for name in dates if roles.time not in dated))
    return replace(table, frame=table.frame.assign(**derived), rules=rules, remarks=remarks, gaps={})


def _several(kinds: pd.Categorical) -> bool:
    return len(kinds.categories.difference(["filled"])) > 1


def _not_used(date: str) -> Remark:
    text = f'Column "{shown(date)}" holds dates and is not used, since later dates lie beyond all that a model saw.'
    action = "Name the date of each row as `time`. Models then read this one as its distance from that."
    return Remark("date_not_used", "info", date, text, action)


def _data_of(spec: Spec) -> Data:
    if not isinstance(spec.data, Query):
        return spec.data
    from expectations.reading.sources.database import open_query

    return partial(open_query, spec.data.query, spec.data.url_env)


def _check_levels(roles: Roles, table: Table) -> None:
    in_use = {*roles.required, *roles.features_of(list(table.rules))} - {roles.id, roles.entity, roles.examiner}
    for name, rule in table.rules.items():
        if name in in_use and (rule.type == "text" or len(rule.levels) > MAX_LEVELS):
            raise InputError(
                f'{table.source}: column "{shown(name)}" is past the limit of {MAX_LEVELS:,} levels. '
                "If it names rows or holds free text, put it under `id`, `entity` or `ignore`."
            )


def _check_ages(spec: Spec, table: Table) -> None:
    outcome, time = spec.columns.outcome, table.rules.get(spec.columns.time or "")
    if outcome and outcome.known_after and time and time.counts == PERIOD_NUMBERS:
        raise InputError(
            f'{table.source}: column "{shown(spec.columns.time)}" numbers its periods, so it cannot tell which rows '
            f"are {outcome.known_after} old. Give it dates, or remove `known_after`."
        )
