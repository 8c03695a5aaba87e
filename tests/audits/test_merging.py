from audits.merging import at_most
from audits.results import Finding


def test_the_largest_of_each_kind_stay_and_the_rest_become_one():
    moved = [Finding("moved", "warning", f"x{i}", f"x{i} moved.", size=i) for i in range(10)]
    other = Finding("emptied", "warning", "y", "y is empty.")
    kept = at_most([*moved, other])
    assert [finding.subject for finding in kept] == ["x9", "x8", "x7", "x6", "x5", "x4", "x3", "x2", "y"]
    assert kept[7].summary == "x2 moved. The same kind of finding holds for x1 and x0."
    assert kept[7].evidence["columns"] == ["x2", "x1", "x0"]
