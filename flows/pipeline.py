"""One audit, from records to findings. The command line, the Prefect flow and the notebook all run this."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from audits.audit import Audit
from audits.catalogue import (
    CHECKS,
    RECENT_RECIPES,
    RECIPES,
    Check,
    checks_for,
    import_ahead,
    run_check,
    run_check_after,
)
from audits.evidence import Doubt, Evidence
from audits.results import SEVERITIES, Section, Severity
from audits.spec import Spec
from flows.execution.stages import Pending, Stages

if TYPE_CHECKING:
    from audits.checks.contract import Contract
    from audits.checks.crossliers import Leads
    from audits.checks.leakage import Leakage


def begin(evidence: Evidence) -> Audit:
    """An audit with its id and nothing checked yet."""
    now = datetime.now(UTC)
    return Audit(f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", now, evidence)


def check_data(stages: Stages, audit: Audit) -> Audit:
    """The contract, then leakage, missingness and shift. What leaks is set aside."""
    import_ahead(_needing("data", audit))
    evidence, records = audit.evidence, audit.evidence.records
    contract: Section[Contract] = _start_check(stages, CHECKS["contract"], evidence).result()
    if not contract.output or contract.output.broken:
        return replace(audit, sections=(contract,), stopped=True)

    started = {c.name: _start_check(stages, c, evidence) for c in _needing("data", audit) if c.name != contract.check}
    leakage: Section[Leakage] = started["leakage"].result()
    # Where the leakage check crashed, no column is known to be safe.
    leaks = leakage.output.set_aside if leakage.output else tuple(records.features)
    return replace(
        audit,
        evidence=replace(evidence, records=records.without(leaks)),
        sections=(contract, *(check.result() for check in started.values())),
    )


def audit_models(stages: Stages, audit: Audit) -> Audit:
    """All that follows the data checks."""
    from audits.training.contest import hold_contest
    from audits.training.fitting import (
        fit_candidate,
        fit_on_recent_rows,
        fit_selection,
        fit_training_selection,
        look_for_change,
    )

    evidence = audit.evidence
    import_stages(evidence.records.spec)
    training_fit = stages.start("Selection model: training fit", fit_training_selection, evidence)
    audit_fit = stages.start("Selection model: audit fit", fit_selection, evidence)
    looked = stages.start("Change of relation", look_for_change, evidence)
    candidates = [stages.start(r.check.title, fit_candidate, r, evidence, training_fit) for r in RECIPES.values()]
    checks = {c.name: _start_check(stages, c, evidence) for c in _needing("features", audit)}
    checks |= {c.name: stages.start(c.title, run_check_after, c, audit_fit) for c in _needing("selection", audit)}
    if change := looked.result().output:
        candidates += [
            stages.start(r.check.title, fit_on_recent_rows, r, evidence, change) for r in RECENT_RECIPES.values()
        ]
    contest = stages.start("Challenger's test", hold_contest, evidence, tuple(audit.findings), audit_fit, *candidates)
    checks |= {c.name: stages.start(c.title, run_check_after, c, contest) for c in _needing("candidates", audit)}

    sections = [checks[c.name].result() for c in checks_for(evidence.records.spec) if c.name in checks]
    unfitted = [setback for candidate in candidates if (setback := candidate.result().setback)]
    unfitted += [setback] if (setback := looked.result().setback) and setback.status == "failed" else []
    crossliers: Section[Leads] = checks["crossliers"].result()
    decisions = audit_fit.result().output
    return replace(
        audit,
        sections=(*audit.sections, *sections, *unfitted),
        selection=decisions.selection if decisions else None,
        contest=contest.result().output,
        queue=crossliers.output.queue if crossliers.output else None,
    )


def hold_if_failing(stages: Stages, audit: Audit, fail_on: Severity | None) -> Audit:
    """A run that is to end as failed moves no champion. The checks of models run again, as they say which is in use."""
    from audits.training.promotion import held

    if not (fail_on and audit.contest and audit.promoted):
        return audit
    if not any(finding.severity in SEVERITIES[SEVERITIES.index(fail_on) :] for finding in audit.findings):
        return audit
    contest = held(
        audit.contest,
        Doubt("fail_on", f"The run was told to fail on a finding of severity {fail_on} or worse, and has one."),
    )
    again = {c.name: _start_check(stages, c, contest) for c in _needing("candidates", audit)}
    sections = (again[section.check].result() if section.check in again else section for section in audit.sections)
    return replace(audit, sections=tuple(sections), contest=contest)


def import_stages(spec: Spec, *libraries: str) -> None:
    # xarray imports dask.array, where it is installed, on first use. SciPy crashes on finding half of it.
    sampler = ("riskmodels.selective.posterior.nuts", "dask.array") if spec.columns.decision else ()
    import_ahead([*CHECKS.values(), *(recipe.check for recipe in RECIPES.values())], [*sampler, *libraries])


def _needing(needs: str, audit: Audit) -> list[Check]:
    return [check for check in checks_for(audit.evidence.records.spec) if check.needs == needs]


def _start_check(stages: Stages, check: Check, evidence: Evidence) -> Pending[Section]:
    return stages.start(check.title, run_check, check, evidence)
