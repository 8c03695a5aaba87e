import pytest

from expectations.errors import InputError
from flows.workspace.signatures import Signatures


@pytest.fixture
def signatures(tmp_path):
    return Signatures(tmp_path, "r1", "d1")


def test_signatures_add_up_and_hold_for_one_manifest(signatures, tmp_path):
    signatures.add("Zoë", "rejected", "a\nb")
    signatures.add("Zoë", "approved")
    assert [(each.reviewer, each.decision, each.comment, each.digest) for each in signatures.oldest_first()] == [
        ("Zoë", "rejected", "a\nb", "d1"),
        ("Zoë", "approved", "", "d1"),
    ]
    assert Signatures(tmp_path, "r1", "d2").oldest_first() == []


def test_a_damaged_signature_is_named(signatures, tmp_path):
    signatures.add("Ann", "approved")
    next((tmp_path / "d1").iterdir()).write_text("{}")
    with pytest.raises(InputError, match="can no longer be read"):
        signatures.oldest_first()


def test_a_signature_needs_a_name(signatures):
    with pytest.raises(InputError, match="name"):
        signatures.add(" ", "approved")
