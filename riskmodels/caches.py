"""numba and ArviZ refuse to load where they can keep no cache, as for a service account on a read-only installation."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def place_caches() -> None:
    """Without a home to write to, use XDG_CACHE_HOME, else a private folder that ends with this process."""
    if os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111  Path.home raises for a user without an account.
        return
    if not os.environ.get("XDG_CACHE_HOME"):
        # Never a name that another user could take first: these caches hold code.
        os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="riskscope-cache-")
        atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)
    folder = Path(os.environ["XDG_CACHE_HOME"])
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
    os.environ.setdefault("PYTENSOR_FLAGS", f"base_compiledir={folder / 'pytensor'}")
