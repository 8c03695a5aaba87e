"""Approvals bind by every route, and what was signed or stored stays as it was."""

import shutil

import pytest

from audits.spec import load_spec
from expectations.errors import InputError
from flows.errors import Refusal
from flows.serving.alerts import alert
from flows.serving.notifications import Audience
from flows.tracking.approvals import changing_champion
from flows.workspace.layout import Workspace
from flows.workspace.provenance import VerificationError, file_digests
from flows.workspace.status import BYPASSED, read_status
from tests.support.approvals import rule, run_folders, verified
from tests.support.command import loans
from tests.support.runs import run_here

WHY = {"by": "Ada", "reason": "It is better"}


def gate(project):
    return changing_champion(Workspace(project.workspace), load_spec(project.folder / "spec.yaml"))


def promote(project, version=None):
    with gate(project) as approvals:
        approvals.promote(approvals.registry.to_promote(version), **WHY)


def rollback(project):
    with gate(project) as approvals:
        approvals.rollback(**WHY)


def move_by_hand(project, version):
    project.mlflow.set_registered_model_alias("loans", "champion", version)


def is_refused(project):
    with gate(project) as approvals:
        try:
            approvals.refuse_if_bypassed(approvals.registry.champion())
        except Refusal:
            return True
    return False


def test_a_promotion_needs_two_accounts_and_no_rejection_and_a_rollback_needs_nobody(waiting):
    assert "approval of 2 reviewers" in (run_folders(waiting)[-1] / "findings.json").read_text()
    rule(waiting, "ann")
    rule(waiting, "ann")
    verified(waiting).sign("bob", "approved")
    with pytest.raises(Refusal, match="2 reviewers in the site, and has 1"):
        promote(waiting)
    rule(waiting, "bob")
    rule(waiting, "cy", "rejected")
    verified(waiting).sign("cy", "approved")
    with pytest.raises(Refusal, match="cy rejected"):
        promote(waiting)
    assert waiting.champion() == 1
    rule(waiting, "cy")
    promote(waiting)
    assert waiting.champion() == 2 and not is_refused(waiting)
    assert read_status(Workspace(waiting.workspace), "loans").waiting == []
    rollback(waiting)
    assert waiting.champion() == 1 and not is_refused(waiting)


def test_a_copy_of_the_spec_lifts_nothing_nor_does_losing_one_record_of_it(waiting):
    waiting.write(loans(start=3000, seed=2))
    waiting.mlflow.delete_registered_model_tag("loans", "approvals")
    done = run_here(waiting)
    assert done.contest.promotion.waiting and waiting.champion() == 1
    shutil.rmtree(waiting.workspace / "approvals")
    with pytest.raises(Refusal, match="2 reviewers"):
        promote(waiting)


def test_score_refuses_an_alias_that_was_moved_by_hand_until_a_rollback(waiting):
    waiting.write(loans(50))
    assert not is_refused(waiting)
    move_by_hand(waiting, 2)
    waiting.mlflow.set_model_version_tag("loans", 2, "replaced", "1")
    refusal = waiting.riskscope("score", "spec.yaml", "data.csv", "-o", "risks.csv", status=3)
    assert "around the approvals" in refusal.stderr and not (waiting.folder / "risks.csv").exists()
    rollback(waiting)
    assert waiting.champion() == 1


def test_an_alias_that_was_moved_by_hand_shows_in_the_status_and_is_notified_once(waiting, webhook, monkeypatch):
    monkeypatch.setenv("HOOK", webhook.url)
    workspace = Workspace(waiting.workspace)
    move_by_hand(waiting, 2)
    for _ in range(2):
        with gate(waiting) as approvals:
            approvals.registry.announce()  # As every run does.
        alert(workspace, Audience("loans", ["HOOK"]))
    assert BYPASSED in read_status(workspace, "loans").waiting
    assert [BYPASSED in message for message in webhook.messages] == [True]
    rollback(waiting)
    assert read_status(workspace, "loans").waiting == []


def test_a_rollback_is_no_way_around_the_approvals(waiting):
    run_here(waiting.write(loans(start=3000, seed=2)))
    move_by_hand(waiting, 2)
    for account in ("ann", "bob"):
        rule(waiting, account, version=3)
    promote(waiting)
    rollback(waiting)
    assert waiting.champion() == 1


def test_a_rollback_does_not_lead_to_a_new_version_with_a_deleted_champions_number(waiting):
    client, unapproved = waiting.mlflow, waiting.mlflow.get_model_version("loans", 2)
    client.delete_registered_model("loans")
    client.create_registered_model("loans")
    client.create_model_version("loans", unapproved.source, unapproved.run_id, unapproved.tags)
    with pytest.raises(InputError, match="no earlier champion"):
        rollback(waiting)
    assert client.get_registered_model("loans").aliases == {}


def test_approvals_hold_for_no_other_model_of_the_run(waiting):
    for account in ("ann", "bob"):
        rule(waiting, account)
    approved, client = waiting.mlflow.get_model_version("loans", 2), waiting.mlflow
    other = next(run for run in verified(waiting).candidates if run.info.run_id != approved.run_id)
    client.create_model_version("loans", approved.source, other.info.run_id, approved.tags)
    with pytest.raises(Refusal, match="has 0"):
        promote(waiting, "3")


def test_a_deleted_rejection_fails_verification_and_still_stops_the_promotion(waiting):
    rule(waiting, "cy", "rejected")
    shutil.rmtree(waiting.workspace / "signatures")
    with pytest.raises(VerificationError, match="signature .* is missing"):
        verified(waiting)
    with pytest.raises(Refusal, match="is missing"):
        promote(waiting)


def test_a_changed_model_is_neither_verified_nor_promoted_nor_used(waiting):
    for account in ("ann", "bob"):
        rule(waiting, account)
    for stored in (waiting.workspace / "artifacts").rglob("model.json"):
        stored.write_text(stored.read_text().replace("0.", "1.", 1))
    with pytest.raises(VerificationError, match="stored model boosted: model.json was changed"):
        verified(waiting)
    with pytest.raises(Refusal, match="model.json was changed"):
        promote(waiting)
    refusal = waiting.riskscope("score", "spec.yaml", "data.csv", "-o", "risks.csv", status=3)
    assert "model.json was changed" in refusal.stderr and not (waiting.folder / "risks.csv").exists()


def test_verify_writes_nothing_to_an_archive_that_was_moved(waiting):
    rule(waiting, "ann")
    name, archive = run_folders(waiting)[-1].name, waiting.workspace.rename(waiting.folder / "archive")
    shutil.rmtree(archive / "locks")
    folder = archive / "runs" / "loans" / name
    (folder / ".DS_Store").touch()
    before = file_digests(archive), sorted(archive.rglob("*"))
    for path in [archive, *before[1]]:
        path.chmod(0o500)
    said = waiting.riskscope("verify", folder).stdout
    assert "match their seals" in said and "(signed in, sealed) by ann: approved" in said
    assert (file_digests(archive), sorted(archive.rglob("*"))) == before
