import hashlib
import json
import shutil
from datetime import UTC, datetime

import pytest

from audits.spec import Spec
from flows.workspace.provenance import VerificationError, folder_problems, write_manifest


def seal(folder):
    spec = Spec(name="test", data="test.csv", columns={"outcome": "violation"}, seed=7)
    started = datetime(2025, 1, 1, tzinfo=UTC)
    return write_manifest(folder, run_id="r1", mlflow_run_id="m1", started=started, spec=spec, data_digest="d" * 64)


def problems(folder, digest):
    try:
        return folder_problems(folder, digest)
    except VerificationError as error:
        return error.problems


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "run"
    (folder / "extra").mkdir(parents=True)
    (folder / "report.html").write_text("report")
    (folder / "extra" / "notes.txt").write_text("notes")
    return folder, seal(folder)


def test_the_manifest_holds_what_sha256sum_would_say(run):
    folder, digest = run
    manifest = json.loads((folder / "manifest.json").read_text())
    assert digest == hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    assert manifest["files"]["extra/notes.txt"] == hashlib.sha256(b"notes").hexdigest()
    assert (manifest["seed"], manifest["data"], manifest["started"]) == (7, "d" * 64, "2025-01-01T00:00:00+00:00")
    assert manifest["spec"] == hashlib.sha256((folder / "spec.json").read_bytes()).hexdigest()
    assert Spec.model_validate_json((folder / "spec.json").read_bytes()).seed == 7
    assert {"python", "riskscope", "numpy"} <= set(manifest["versions"])


def test_an_untouched_folder_verifies_wherever_it_is_moved(run, tmp_path):
    folder, digest = run
    assert problems(shutil.move(folder, tmp_path / "archive"), digest) == []


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda folder: (folder / "report.html").write_text("Report"), "report.html was changed."),
        (lambda folder: (folder / "extra" / "notes.txt").unlink(), "extra/notes.txt is missing."),
        (lambda folder: (folder / ".hidden").touch(), ".hidden was added."),
        (lambda folder: (folder / "extra" / "manifest.json").touch(), "extra/manifest.json was added."),
        (lambda folder: (folder / "link").symlink_to(folder / "extra"), "link was added."),
        (lambda folder: (folder / "manifest.json").unlink(), "manifest.json is missing."),
        (
            lambda folder: (folder / "manifest.json").write_text("[]"),
            "manifest.json was changed and can no longer be read.",
        ),
    ],
)
def test_tampering_is_named(run, tamper, problem):
    folder, digest = run
    tamper(folder)
    assert problems(folder, digest) == [problem]


def test_a_manifest_rewritten_to_match_is_caught_by_the_record(run):
    folder, digest = run
    (folder / "report.html").write_text("All is well.")
    seal(folder)
    assert problems(folder, digest) == ["manifest.json differs from MLflow's record."]
    assert problems(folder, None) == ["MLflow holds no record of this manifest.json."]


def test_what_a_file_manager_leaves_behind_is_no_change(run):
    folder, digest = run
    for name in (".DS_Store", "extra/Thumbs.db", "._report.html"):
        (folder / name).write_text("clutter")
    assert problems(folder, digest) == []
