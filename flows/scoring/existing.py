"""Scoring a file with the organisation's own model."""

from pathlib import Path

import numpy as np
import pandas as pd

from audits.data.loading import load_table
from audits.data.records import Records
from audits.spec import Spec
from audits.user_model import UserModel
from expectations.errors import InputError
from expectations.messages import listed
from expectations.reading.reader import read
from expectations.reading.table import ColumnRule, Table
from expectations.roles import Roles
from flows.scoring.files import Scoring, check_request, output_table, reasons, riskiest, write
from flows.user_model import bind, first_output, load

ROWS_TO_CHOOSE_FROM = 2000  # They place each typical row's risk to about a percentile.


def score_with_existing(
    spec: Spec, tracking_uri: str, data: Path, output: Path, *, explain: bool = False, top: int | None = None
) -> tuple[Scoring, str]:
    """As `score_file` does for the champion. Also returns the model's version."""
    check_request(spec, data, output, top)
    table, loaded, entity = _read(spec, data, by_entity=bool(top)), load(spec, tracking_uri), spec.columns.entity
    model = bind(loaded, spec, table)
    rows, risk = table.frame, model.risk(first_output(loaded, model, table))
    if top:
        rows, risk = riskiest([(rows, risk)], top, entity)
    version = " ".join(filter(None, ["existing", model.about.get("version")]))
    result = output_table((spec.columns.id, entity), rows, risk, version, ranked=bool(top))
    if explain:
        assert table.own is not None
        own = table.own.loc[rows.index, list(model.inputs)]
        result["reasons"] = reasons(own, _contributions(spec, model, own))
    write([result], output)
    return Scoring(len(table.frame), len(result), table.remarks), version


def _read(spec: Spec, data: Path, *, by_entity: bool) -> Table:
    """Only the model knows which columns it needs, so the reader insists on none."""
    roles = spec.roles
    names = {name: ColumnRule("text") for name in (roles.id, roles.entity) if name}
    others = {*roles.required, *spec.read.missing, *spec.read.numeric} - set(names)
    table = read(data, Roles(roles.id, roles.entity, features=(), ignore=tuple(others)), spec.read, names, own=True)
    if by_entity and roles.entity and roles.entity not in table.frame:
        raise InputError(f'{table.source} has no column "{roles.entity}", which --top needs to list each entity once.')
    return table


def _contributions(spec: Spec, model: UserModel, rows: pd.DataFrame) -> pd.DataFrame:
    """Against typical rows of the spec's own data, so that a row's reasons do not depend on the rows beside it."""
    from flows.scoring.shapley import shapley_values, typical_rows

    def predict(frame: pd.DataFrame) -> np.ndarray:
        return model.risk(model.output(frame))

    table = load_table(spec)
    assert table.own is not None
    # A column that the spec's data lacks is one that the model was validated without.
    if absent := [name for name in rows if name not in table.own]:
        raise InputError(f"--explain compares with {table.source}, which lacks {listed(absent)}. List `model.inputs`.")
    sample = table.own[list(rows)].iloc[Records(spec, table).sample(ROWS_TO_CHOOSE_FROM)]
    return shapley_values(predict, rows, typical_rows(predict, sample), spec.seed)
