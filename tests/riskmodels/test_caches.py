import os
import subprocess
import sys
from pathlib import Path

SHOW = "import os, riskmodels; print(folder := os.environ.get('XDG_CACHE_HOME'), folder and os.path.isdir(folder))"


def cache_under(**variables):
    others = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}
    return subprocess.check_output([sys.executable, "-c", SHOW], env=others | variables, text=True).split()


def test_without_a_home_the_cache_lasts_as_long_as_the_process(tmp_path):
    folder, existed = cache_under(HOME=str(tmp_path / "absent"))
    assert existed == "True" and not Path(folder).exists()


def test_a_home_or_a_named_cache_is_left_alone(tmp_path):
    assert cache_under(HOME=str(tmp_path)) == ["None", "None"]
    assert cache_under(HOME=str(tmp_path / "absent"), XDG_CACHE_HOME=str(tmp_path)) == [str(tmp_path), "True"]
    assert tmp_path.exists()
