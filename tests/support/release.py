"""A folder as release 0.1.0 left it, in /srv/riskscope. Every later release must open it; never regenerate it.

On 600 simulated loans (`data.csv`) it ran twice, with three inspections in between. Ada Lovelace then promoted
version 2 and signed the first run, and `applications.csv` was scored into `risks.csv`. `grown.csv` has 300 loans more.
Prefect's store is left out.
"""

import tarfile
from pathlib import Path

from tests.support.command import Project

ARCHIVE = Path(__file__).parents[1] / "flows" / "stored" / "release-0.1.0.tar.xz"


def unpacked(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return Project(folder)
