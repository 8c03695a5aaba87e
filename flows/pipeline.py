"""One audit, from records to findings. The command line, the Prefect flow and the notebook all run this."""

import secrets
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd

from audits.audit import Audit
from audits.catalogue import CHECKS, RECIPES, import_ahead, run_check
from audits.evidence import Evidence
from audits.results import Section
from audits.spec import Spec
from flows.execution.stages import Pending, Stages


def begin(evidence: Evidence) -> Audit:
    """An audit with its id and nothing checked yet."""
    now = datetime.now(UTC)
    return Audit(f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}", now, evidence, ())


def check_data(stages: Stages, audit: Audit) -> Audit:
    """The contract, then leakage, missingness and shift."""
    import_ahead(CHECKS[name] for name in _needing("data"))
    contract = _start_check(stages, "contract", audit.evidence).result()
    if contract.result.product or contract.status == "failed":
        return replace(audit, sections=(contract,), stopped=True)
    others = [_start_check(stages, name, audit.evidence) for name in _needing("data") if name != "contract"]
    return replace(audit, sections=(contract, *(check.result() for check in others)))


def audit_models(stages: Stages, audit: Audit) -> Audit:
    """All that follows the data checks."""
    from audits.training.contest import hold_contest
    from audits.training.fitting import fit_candidate, fit_selection, fit_training_selection

    import_stages(audit.evidence.records.spec)
    evidence = stages.start("Split", _without_leaks, audit.evidence, audit.section("leakage"))
    training_fit = stages.start("Selection model: training fit", fit_training_selection, evidence)
    audit_fit = stages.start("Selection model: audit fit", fit_selection, evidence)
    candidates = [stages.start(r.check.title, fit_candidate, r, evidence, training_fit) for r in RECIPES.values()]
    contest = stages.start("Challenger's test", hold_contest, evidence, *candidates)
    inputs = {"features": evidence, "selection": audit_fit, "candidates": contest}
    checks = [_start_check(stages, name, inputs[needs]) for needs in inputs for name in _needing(needs)]

    order = list(CHECKS)
    sections = sorted((check.result() for check in checks), key=lambda section: order.index(section.check))
    unfitted = [result for candidate in candidates if isinstance(result := candidate.result(), Section)]
    judged = next(result for stage in (contest, evidence) if isinstance(result := stage.result(), Evidence))
    selection = getattr(audit_fit.result(), "selection", None)
    return replace(
        audit, evidence=replace(judged, selection=selection), sections=(*audit.sections, *sections, *unfitted)
    )


def import_stages(spec: Spec, *libraries: str) -> None:
    # xarray imports dask.array, where it is installed, on first use. SciPy crashes on finding half of it.
    sampler = ("riskmodels.selective.nuts", "riskmodels.selective.study", "dask.array") if spec.columns.decision else ()
    import_ahead([*CHECKS.values(), *(recipe.check for recipe in RECIPES.values())], [*sampler, *libraries])


def crossliers_of(audit: Audit) -> pd.DataFrame | None:
    """The queue for inspectors, if that check ran."""
    section = audit.section("crossliers")
    return section.result.product if section else None


def _needing(needs: str) -> list[str]:
    return [name for name, check in CHECKS.items() if check.needs == needs]


def _start_check(stages: Stages, name: str, evidence: Evidence | Pending) -> Pending:
    return stages.start(CHECKS[name].title, run_check, CHECKS[name], evidence)


def _without_leaks(evidence: Evidence, leakage: Section) -> Evidence:
    records = evidence.records
    # Where the leakage check crashed, no column is known to be safe.
    leaks = tuple(records.features) if leakage.status == "failed" else leakage.result.product or ()
    return replace(evidence, records=records.without(leaks))
