"""Checks from other packages. A spec only names them; what is imported is what an installed package offers."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

import pandas as pd

from audits.evidence import Evidence
from audits.results import SEVERITIES, Figure, Finding, Listing, Result
from expectations.errors import InputError
from expectations.messages import listed, shown, suggestion

GROUP = "riskscope.checks"

Needs = Literal["data", "features", "selection", "candidates"]


def entry_point(name: str) -> EntryPoint:
    """Found without running any of its code."""
    installed = entry_points(group=GROUP)
    offers = {offer.value: offer for offer in installed.select(name=name)}
    if not offers:
        raise InputError(
            f'`plugins` names "{shown(name)}", but no installed package has that entry point in the group {GROUP}. '
            f"{suggestion(name, sorted(installed.names)) or 'Install its package beside riskscope.'}"
        )
    if len(offers) > 1:
        raise InputError(f'Several installed packages offer the plugin "{shown(name)}": {listed(offers)}. Keep one.')
    return offers.popitem()[1]


def needs(name: str) -> Needs:
    """How far the audit must have come, as the annotation of the check's argument says."""
    # What cannot be loaded fails again in its stage, and is reported there.
    with suppress(Exception, SystemExit):
        signature = inspect.signature(entry_point(name).load(), annotation_format=Format.STRING)
        annotation = next(iter(signature.parameters.values())).annotation
        if "ModelEvidence" in annotation:
            return "candidates"
        if "DecisionEvidence" in annotation:
            return "selection"
    return "data"


def run_plugin(name: str, evidence: Evidence) -> Result:
    offer = entry_point(name)
    try:
        check: Callable[[Evidence], Any] = offer.load()
        result = check(_own_copy(evidence))
    except SystemExit as error:
        raise RuntimeError("The plugin tried to end the program.") from error
    _require_well_formed(result)
    source = f"{offer.dist.name} {offer.dist.version}" if offer.dist else offer.module
    origin = f"This check comes from the package {source}. Its false alarms are not part of riskscope's measured rate."
    findings = tuple(replace(finding, check="") for finding in result.findings)
    return replace(result, findings=findings, assumptions=(*result.assumptions, origin))


def _own_copy(evidence: Evidence) -> Evidence:
    """Checks run side by side, so one that adds or overwrites a column must not change what the others read."""
    table = evidence.records.table
    records = replace(evidence.records, table=replace(table, frame=table.frame.copy(deep=False)))
    return replace(evidence, records=records)


def _require_well_formed(result: Any) -> None:
    """Else its slip would crash the report, which every check shares."""
    if not isinstance(result, Result):
        raise TypeError(f"A check must return a Result, not {type(result).__name__}.")
    texts = [result.assumptions, result.omitted, result.unsought, result.unanswered, result.technical]
    if not (isinstance(result.lead, str) and all(_all_are(each, str) for each in texts)):
        raise TypeError("A Result's lead must be text, and its assumptions and omissions tuples of text.")
    if not (_all_are(result.findings, Finding) and all(map(_is_sound, result.findings))):
        raise TypeError(
            f"`findings` must be a tuple of Finding(code, severity, subject, summary), with a severity in {SEVERITIES}."
        )
    if not (_all_are(result.exhibits, Listing | Figure) and _all_are([e.frame for e in result.exhibits], pd.DataFrame)):
        raise TypeError("`exhibits` must be a tuple of Listing and Figure, each with a DataFrame.")


def _is_sound(finding: Finding) -> bool:
    return (
        finding.severity in SEVERITIES
        and _all_are([finding.code, finding.subject or "", finding.summary, finding.action], str)
        and isinstance(finding.evidence, dict)
        and pd.api.types.is_number(finding.size or 0)
    )


def _all_are(values: Any, kind: Any) -> bool:
    return isinstance(values, tuple | list) and all(isinstance(value, kind) for value in values)
