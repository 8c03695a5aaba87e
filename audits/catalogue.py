"""Every check and candidate, in report order. Each is a file of that name, imported only when it runs."""

import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import pandas as pd

from audits.evidence import Evidence
from audits.plugins import Needs, needs, run_plugin
from audits.results import Finding, Listing, Question, Result, Section, Skip, Status
from audits.spec import Spec

PLUGIN = "plugin:"
QUESTION_AT: dict[Needs, Question] = {"data": "data", "selection": "decisions", "candidates": "models"}


@dataclass(frozen=True)
class Check:
    """`needs` says how far the audit must have come: the data read, leaks set aside, the audit fit, the candidates."""

    name: str
    title: str
    question: Question
    needs: Needs
    unweighted: str = ""
    """The part of it that cannot use sampling weights, which the report then names."""

    @property
    def module(self) -> str:
        kind, _, name = self.name.rpartition(":")
        return f"audits.{'candidates' if kind else 'checks'}.{name.removesuffix(RECENT)}"

    def __call__(self, evidence: Evidence) -> Result:
        if self.name.startswith(PLUGIN):
            return run_plugin(self.name.removeprefix(PLUGIN), evidence)
        return import_module(self.module).check(evidence)


@dataclass(frozen=True)
class Recipe:
    name: str
    title: str
    method: str
    uses_selection: bool = True
    """Whether it learns from the risks that the selection model gives the untested."""

    @property
    def check(self) -> Check:
        """Its place in the report, should it be skipped or fail."""
        return Check(f"candidate:{self.name}", f"Candidate: {self.title}", "models", "features")


CHECKS = {
    check.name: check
    for check in (
        Check("contract", "Data contract", "data", "data", "the search for columns that broke in a period"),
        Check("leakage", "Leaks and identifiers", "data", "data"),
        Check("missingness", "Gaps in the data", "data", "data", "the tests of what gaps depend on, or their patterns"),
        Check("shift", "Shift", "data", "data", "the PSI"),
        Check("decision_rates", "Who was chosen", "decisions", "features"),
        Check("testing_policy", "Past decisions", "decisions", "selection"),
        Check("examiners", "Examiners", "decisions", "features"),
        Check("promotion", "Promotion", "models", "candidates"),
        Check("monitoring", "Performance over time", "models", "candidates"),
        Check("performance", "Candidates compared", "models", "candidates"),
        Check("overfit", "Development against validation", "models", "candidates"),
        Check("behaviour", "When inputs change", "models", "candidates"),
        Check("follow_up", "Outcomes learned later", "models", "candidates"),
        Check("fairness", "Fairness of the existing model or score", "models", "candidates"),
        Check("trade_off", "The price of fairness", "models", "candidates"),
        Check("missing_at_scoring", "When values go missing", "models", "candidates"),
        Check("stability", "Stability under shift", "models", "candidates"),
        Check("model_card", "Model card", "models", "candidates", "the main drivers"),
        Check("crossliers", "Crossliers", "records", "features", "the queue or its figures"),
    )
}

RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
            "selective", "Constrained risk model", "A Bayesian model of risk and of who was tested, fitted jointly."
        ),
        Recipe(
            "boosted", "Boosted trees", "Boosted trees on observed outcomes, which treat a gap as information.", False
        ),
        Recipe(
            "boosted_everyone",
            "Boosted trees for everyone",
            "Boosted trees on observed outcomes, and on the risks that the selection model gives the untested.",
        ),
        Recipe("denoised", "Denoised trees", "Boosted trees that give less weight to outcomes that look wrong.", False),
        Recipe("fair_boost", "Fair boosted trees", "Boosted trees, penalised where groups' scores differ."),
        Recipe("scaff", "Fair forest", "A forest whose splits must separate outcomes more than they separate groups."),
        Recipe(
            "conformant",
            "Logistic regression",
            "A logistic regression that averages over what a gap could hold, as up to 20,000 rows show it.",
        ),
        Recipe("counterfactual", "Counterfactual features", "Stable features, and what their proxies say about them."),
        Recipe("stable_only", "Stable features only", "Boosted trees on the features that the spec calls stable."),
    )
}


RECENT = "_recent"
# Fitted too where the relation has changed. The selection model knows only the old one, so it is fitted anew too.
RECENT_RECIPES = {
    name + RECENT: replace(RECIPES[name], name=name + RECENT, title=f"{RECIPES[name].title} on recent rows")
    for name in ("boosted", "conformant", "fair_boost")
}


def title_of(candidate: str) -> str:
    """What people read, in the report, the terminal and MLflow. A candidate's name is for programs."""
    recipe = (RECIPES | RECENT_RECIPES).get(candidate)
    return recipe.title if recipe else candidate or "Model"


def checks_for(spec: Spec) -> list[Check]:
    """Ours, and then the spec's plugins, which this imports."""
    stages = {name: needs(name) for name in spec.plugins}
    plugins = [Check(PLUGIN + name, f"Plugin {name}", QUESTION_AT[stage], stage) for name, stage in stages.items()]
    return [*CHECKS.values(), *plugins]


def import_ahead(checks: Iterable[Check], libraries: Iterable[str] = ()) -> None:
    """Two threads that import one library at once can each see half of it, so stages' code is imported before them."""
    for module in (*(check.module for check in checks if not check.name.startswith(PLUGIN)), *libraries):
        # What cannot be imported fails again in its stage, and is reported there.
        with suppress(Exception):
            import_module(module)


@dataclass(frozen=True)
class Attempt[T]:
    """What a stage made. If it was skipped or crashed there is no `output`, and the `setback` tells the report why."""

    output: T | None = None
    setback: Section | None = None

    @property
    def status(self) -> Status:
        return self.setback.status if self.setback else "ran"


def attempt[T](check: Check, work: Callable[..., T], *inputs: Any) -> Attempt[T]:
    """The audit goes on, whatever becomes of `work`."""
    try:
        return Attempt(work(*inputs))
    except Skip as skip:
        return Attempt(setback=Section(check.name, check.title, check.question, "skipped", reason=str(skip)))
    except Exception as error:
        return Attempt(setback=_failed(check, error))


def run_check(check: Check, evidence: Evidence) -> Section:
    ran = attempt(check, check, evidence)
    if ran.setback or ran.output is None:
        return ran.setback or _failed(check, TypeError("The check returned no Result."))
    findings = tuple(replace(finding, check=finding.check or check.name) for finding in ran.output.findings)
    result = replace(
        ran.output, findings=findings, assumptions=(*ran.output.assumptions, *_on_weights(check, evidence))
    )
    return Section(check.name, check.title, check.question, "ran", result)


def _on_weights(check: Check, evidence: Evidence) -> tuple[str, ...]:
    if evidence.records.weights is None or check.name.startswith(PLUGIN):
        return ()
    used = (
        f'Rates and measures are weighted by "{evidence.records.roles.weight}" to describe the population. Counts of '
        "rows are those of the table."
    )
    unused = f"Weights are not used for {check.unweighted}: there, every row of the table counts alike."
    return (used, unused) if check.unweighted else (used,)


def run_check_after(check: Check, earlier: Attempt[Evidence]) -> Section:
    """Where the stage that it needs was skipped or failed, the check inherits that stage's reason."""
    if earlier.output:
        return run_check(check, earlier.output)
    setback = earlier.setback
    assert setback is not None
    inherited = setback.result if setback.check == check.name else Result()
    return Section(check.name, check.title, check.question, setback.status, inherited, setback.reason)


def _failed(check: Check, error: Exception) -> Section:
    # An exception's text may quote a cell, so it goes only where rows may go.
    reason = f"It crashed ({type(error).__name__}), so nothing is known about it."
    finding = Finding(
        "failed",
        "critical",
        None,
        f"{check.title}: this part crashed ({type(error).__name__}) and must not be read as passed.",
        "Give the error in the full report to whoever runs riskscope, and run the audit again once it is fixed.",
        check=check.name,
    )
    lines = pd.DataFrame({"Traceback": "".join(traceback.format_exception(error)).splitlines()})
    error_text = Listing("The error", lines, holds_rows=True, folded=True)
    return Section(check.name, check.title, check.question, "failed", Result("", (finding,), (error_text,)), reason)
