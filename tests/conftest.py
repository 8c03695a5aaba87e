import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.browser", "tests.support.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder with the public reference tables (`data/`) and their specs (`specs/`)."""
    folder = os.environ.get("RISKSCOPE_REFERENCE")
    if not folder:
        pytest.skip("RISKSCOPE_REFERENCE does not name a folder of reference tables")
    return Path(folder).resolve()
