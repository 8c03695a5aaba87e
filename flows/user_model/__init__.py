"""Taking the organisation's own model. Loading one runs its code, so only an audit and `score` come here."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from audits.evidence import Evidence
from audits.spec import Spec
from audits.user_model import HOW_TO_GET_RISKS, TRIAL_ROWS, ModelError, ModelTimeout, UserModel, within
from expectations.messages import listed
from expectations.reading.table import Table
from expectations.spelling import spelled_as
from flows.user_model.estimators import Loaded, in_python

SECONDS_TO_LOAD = 300  # A download and the import of its libraries take longer than any batch.


def with_user_model(evidence: Evidence, tracking_uri: str | None = None, in_hand: Any = None) -> Evidence:
    """The evidence with the spec's model, or the one `in_hand`, and its output for every row."""
    records = evidence.records
    if records.spec.model is None:
        return evidence
    loaded = load(records.spec, tracking_uri, in_hand)
    model = bind(loaded, records.spec, records.table)
    output = first_output(loaded, model, records.table)
    # A server or a function has no version, but one that answers otherwise is another model.
    about = model.about | {"output_digest": hashlib.sha256(output.round(9).tobytes()).hexdigest()}
    return replace(evidence, records=replace(records, model=replace(model, about=about), model_output=output))


def load(spec: Spec, tracking_uri: str | None = None, in_hand: Any = None) -> Loaded:
    assert spec.model is not None
    if in_hand is not None:
        return in_python(in_hand, spec)
    if spec.model.url_env:
        from flows.user_model.server import on_server

        return on_server(spec.model.url_env, spec.model.timeout)
    from flows.user_model.logged import logged

    return within(max(spec.model.timeout, SECONDS_TO_LOAD), "load", lambda: logged(spec, tracking_uri))


def bind(loaded: Loaded, spec: Spec, table: Table) -> UserModel:
    """Settle which columns the model gets. One that does not name them gets the most that it accepts."""
    assert spec.model is not None
    assert table.own is not None
    roles = spec.roles
    withheld = [name for name in (roles.outcome, roles.follow_up) if name]
    offered = [name for name in table.own if name not in withheld]
    absent: list[str] = []
    if names := spec.model.inputs or loaded.names:
        found = {name: _column_for(name, table) for name in names}
        absent = [name for name, column in found.items() if column not in offered]
        choices = [{column: name for name, column in found.items() if column and name not in absent}]
    else:
        features = roles.features_of(offered)
        fewer = [[name for name in offered if name in some] for some in ([*features, *roles.sensitive], features)]
        choices = [{name: table.headers[name] for name in some} for some in (offered, *fewer)]
    errors = []
    for inputs in choices:
        model = UserModel(loaded.call, inputs, spec.model, loaded.about)
        try:
            model.output(table.own.head(TRIAL_ROWS))
        except ModelTimeout:
            raise
        except ModelError as error:
            if error.__cause__ is None:  # It answered, so the columns are not at fault.
                raise
            errors.append(error)
        else:
            return model
    if barred := [name for name in absent if _column_for(name, table) in withheld]:
        raise ModelError(f"The model reads {listed(barred)}, the outcome, which no model is given. Refit it without.")
    if absent:
        raise ModelError(f"{table.source} lacks columns that the model needs: {listed(absent, 20)}.")
    hint = "" if names else "\nIt is never given the outcome. To say which columns it takes, list `model.inputs`."
    raise ModelError("\nWith fewer columns: ".join(dict.fromkeys(map(str, errors[:: len(errors) - 1 or 1]))) + hint)


def first_output(loaded: Loaded, model: UserModel, table: Table) -> np.ndarray:
    """Only a whole table shows that a model's zeros and ones are labels."""
    assert table.own is not None
    output = model.output(table.own)
    if model.settings.probability and not loaded.gives_probabilities and np.isin(output, (0, 1)).all():
        raise ModelError(
            f"The model returned labels: nothing but 0 and 1. {HOW_TO_GET_RISKS} To audit a yes-or-no rule as it is, "
            "add `probability: false` under `model`."
        )
    return output


def _column_for(name: str, table: Table) -> str | None:
    """LightGBM writes a space in a name as an underscore."""
    columns = {str(header).replace(" ", "_"): column for column, header in table.headers.items()}
    columns |= {column: column for column in table.headers}
    columns |= {str(header): column for column, header in table.headers.items()}
    return columns.get(spelled_as(name, columns) or name)
