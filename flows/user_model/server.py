"""A model behind an MLflow scoring server, where it has the library versions that it needs."""

import json
import os
from typing import Any

import httpx
import pandas as pd

from audits.user_model import ModelError, ModelTimeout
from flows.user_model.estimators import Loaded


def on_server(url_env: str, timeout: float) -> Loaded:
    """The address may hold a password, so messages and the manifest name only its variable."""
    if not (address := os.environ.get(url_env, "").strip()).startswith(("http://", "https://")):
        raise ModelError(
            f"The environment variable {url_env} {'holds no web address' if address else 'is not set'}. Set it to the "
            "address of the model's MLflow scoring server, such as http://127.0.0.1:5001.",
            quotes_no_cell=True,
        )
    server = f"The scoring server in {url_env}"

    def call(rows: pd.DataFrame) -> Any:
        try:
            url = httpx.URL(address)
            url = url.copy_with(path=url.path.rstrip("/").removesuffix("/invocations") + "/invocations")
            headers = {"Content-Type": "application/json"}
            response = httpx.post(url, content=_request(rows), headers=headers, timeout=timeout)
        except httpx.TimeoutException:
            raise ModelTimeout(
                f"{server} timed out after {timeout:g} seconds. If it is only slow, raise `model.timeout`."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ModelError(
                f"{server} cannot be reached ({type(error).__name__}). Check that it runs.", quotes_no_cell=True
            ) from None
        if not response.is_success:
            raise RuntimeError(f"{server} answered with status {response.status_code}: {response.text}")
        try:
            answer = response.json()
            predictions = answer["predictions"] if isinstance(answer, dict) else answer
            return pd.DataFrame(predictions)
        except ValueError, KeyError:
            raise ModelError(f"{server} sent no `predictions`. Check that it is an MLflow scoring server.") from None

    return Loaded(call, {"source": f"the scoring server in {url_env}"})


def _request(rows: pd.DataFrame) -> str:
    """Not by pandas, whose JSON rounds numbers. A gap goes as NaN, since a column of nulls would lose its type."""
    cells = rows.astype(object)
    other = [name for name, dtype in rows.dtypes.items() if dtype.kind != "f"]
    cells[other] = cells[other].where(rows[other].notna(), None)
    split = {"columns": list(rows.columns), "data": cells.to_numpy().tolist()}
    return json.dumps({"dataframe_split": split}, default=lambda value: getattr(value, "isoformat", value.__str__)())
