import json

import pytest

from expectations.errors import InputError
from flows.workspace.signatures import Signatures, signature_now, write_signature


class Signed:
    def __init__(self, folder):
        self.folder, self.seals = folder, {}

    def add(self, reviewer, decision, **more):
        write_signature(self.folder, signature_now("r1", "d1", reviewer, decision, **more), self.seals.__setitem__)

    def add_unsealed(self, decision, time):
        old = {"run_id": "r1", "digest": "d1", "reviewer": "Old", "decision": decision, "comment": "", "time": time}
        (self.folder / f"{time}.json").write_text(json.dumps(old))

    def read(self):
        return Signatures.read(self.folder, self.seals)

    def rejecting(self):
        return [each.reviewer for each in self.read().rejections]


@pytest.fixture
def run(tmp_path):
    return Signed(tmp_path)


def test_signatures_add_up_in_order_beside_clutter(run):
    run.add("Zoë", "rejected", comment="a\nb")
    run.add("zoë", "approved", authenticated=True)
    (run.folder / "._copy.json").write_bytes(b"\0")
    assert [(each.reviewer, each.comment, each.assurance) for each in run.read().signed] == [
        ("Zoë", "a\nb", "unauthenticated, sealed"),
        ("zoë", "", "signed in, sealed"),
    ]
    assert run.read().problems == ()


@pytest.mark.parametrize(
    ("tamper", "problem"),
    [
        (lambda file: file.write_text(file.read_text().replace("rejected", "approved")), "was changed"),
        (lambda file: file.write_text("{}"), "was changed"),
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.copy(file.with_stem("other")), "was added"),
    ],
)
def test_tampering_is_named(run, tamper, problem):
    run.add("Ann", "rejected")
    tamper(next(run.folder.iterdir()))
    (found,) = run.read().problems
    assert problem in found and run.read().approvers(None) == []


@pytest.mark.parametrize("sealed", [False, True])
def test_a_crash_while_signing_leaves_a_whole_signature_or_none(run, sealed):
    def seal(name, digest):
        run.seals |= {name: digest} if sealed else {}
        raise OSError

    with pytest.raises(OSError):
        write_signature(run.folder, signature_now("r1", "d1", "Ann", "rejected"), seal)
    assert (len(run.read().signed), run.read().problems) == (sealed, ())


def test_only_accounts_approve_each_once_and_only_the_model_that_they_saw(run):
    for name, model in [("ann", "m1"), ("ann", "m1"), ("bob", "m2")]:
        run.add(name, "approved", authenticated=True, model=model)
    run.add("cy", "approved", model="m1")
    run.add("ann", "noted", authenticated=True)
    assert run.read().approvers("m1") == ["ann"]


def test_only_the_account_itself_lifts_its_rejection(run):
    run.add("ann", "rejected", authenticated=True)
    run.add("ann", "approved")
    run.add("bob", "approved", authenticated=True)
    assert run.rejecting() == ["ann"]
    run.add("ann", "approved", authenticated=True)
    assert run.rejecting() == []


def test_an_unsealed_approval_lifts_no_sealed_rejection_whatever_its_date(run):
    run.add_unsealed("rejected", "2020")
    assert run.rejecting() == ["Old"]
    run.add_unsealed("approved", "2999")
    assert run.rejecting() == []
    run.add("Ann", "rejected")
    assert run.rejecting() == ["Ann"] and run.read().signed[0].assurance == "unauthenticated, unsealed"


def test_a_signature_needs_a_name(run):
    with pytest.raises(InputError, match="name"):
        run.add(" ", "approved")
