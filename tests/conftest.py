import os
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.approvals", "tests.support.browser", "tests.support.postgres", "tests.support.runs"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder with the public reference tables (`data/`) and their specs (`specs/`)."""
    folder = os.environ.get("RISKSCOPE_REFERENCE")
    if not folder:
        pytest.skip(
            "They read tables that no package ships, such as the NHANES extract. Set RISKSCOPE_REFERENCE to their "
            "folder, as docs/benchmarks.md describes"
        )
    return Path(folder).resolve()


def pytest_collection_modifyitems(items):
    """The files that start servers go first, so that the workers end together."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/flows", "tests/deploy", "tests/test_docs")))


def pytest_terminal_summary(terminalreporter):
    """Each reason for skipping once, with the files that it concerns."""
    files = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", ()):
        files[report.longrepr[2].removeprefix("Skipped: ")][report.fspath] += 1
    if files:
        terminalreporter.section("skipped, and why", yellow=True)
    for reason, counts in files.items():
        terminalreporter.line(f"{counts.total()} skipped. {reason}:")
        for file, count in sorted(counts.items()):
            terminalreporter.line(f"{count:6} in {file}")
