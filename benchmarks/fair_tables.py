"""The tables on which the fair models are compared, and the form in which the peers take them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.harness import reference_table


@dataclass(frozen=True)
class Task:
    X: pd.DataFrame
    y: np.ndarray
    Z: pd.DataFrame
    test: np.ndarray

    @property
    def one_hot(self):
        """As the `fair-trees` manual prepares a table; it takes no text or gaps."""
        return pd.get_dummies(self.X.fillna(self.X.median(numeric_only=True))).to_numpy(dtype=float)

    @property
    def group_codes(self):
        return np.column_stack([pd.factorize(values)[0] for _, values in self.Z.items()])


def adult(*sensitive):
    train, test = reference_table("adult_train"), reference_table("adult_test")
    table = pd.concat([train, test], ignore_index=True)
    y = table["income"].str.startswith(">").to_numpy(dtype=int)
    X = table.drop(columns=["sex", "race", "fnlwgt", "income"])
    return Task(X, y, table[list(sensitive)], table.index >= len(train))


def compas():
    table = reference_table("compas")
    X = table.drop(columns=["sex", "race", "decile_score", "score_text", "is_recid", "two_year_recid"])
    return _split(X, table["two_year_recid"], table[["race", "sex"]])


def bank_marketing():
    table = reference_table("bank_marketing")
    Z = pd.DataFrame({"marital": table["marital"], "working age": table["age"].between(25, 60)})
    return _split(table.drop(columns=["age", "marital", "y"]), table["y"] == "yes", Z)


def german_credit():
    table = reference_table("german_credit")
    Z = pd.DataFrame({"female": table["status_sex"].isin(["A92", "A95"]), "under 30": table["age"] < 30})
    return _split(table.drop(columns=["status_sex", "age", "bad"]), table["bad"], Z, share=0.4)


def continuous(rows, columns):
    rng = np.random.default_rng(0)
    group, X = rng.integers(2, size=rows), rng.normal(size=(rows, columns))
    X[:, :3] += group[:, None]
    y = X[:, 1:9].sum(axis=1) + rng.logistic(size=rows) > 1
    return _split(pd.DataFrame(X, copy=False), y, pd.DataFrame({"group": group}))


def _split(X, y, Z, share=0.3):
    return Task(X, np.asarray(y, dtype=int), Z, np.random.default_rng(0).random(len(X)) < share)
