from audits.data.loading import load_table
from audits.data.records import Records
from audits.spec import Spec, load_spec


def records_of(frame, **spec):
    """Records of a frame, with the spec's sections as keywords."""
    spec = Spec(name="test", data="test.csv", **spec)
    return Records(spec, load_table(spec, frame))


def reference_records(reference, name):
    spec = load_spec(reference / "specs" / f"{name}.yaml")
    return Records(spec, load_table(spec))
