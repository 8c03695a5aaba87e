"""What `.ci/install` does with a new installation: everything that needs a shipped file or a place to write."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from urllib.request import urlopen

DEMO = Path("riskscope-workspace/demos")


def packages_are_typed() -> None:
    for package in ("flows", "audits", "expectations", "riskmodels"):
        assert str(files(package)).startswith(sys.prefix), f"{package} does not come from the installation"
        assert files(package).joinpath("py.typed").is_file()


def demo_runs_every_stage() -> None:
    subprocess.run(["riskscope", "demo"], check=True)
    (folder,) = Path("riskscope-workspace/runs").glob("*/*")
    findings = json.loads((folder / "findings.json").read_bytes())
    assert not [finding for finding in findings["findings"] if finding["code"] == "failed"]
    assert all((folder / name).stat().st_size for name in ("report.html", "posterior.nc", "crossliers.csv"))
    subprocess.run(["riskscope", "verify", folder], check=True)


def champion_scores() -> None:
    arguments = [DEMO / "waste.yaml", DEMO / "waste.csv", "-o", "next.csv", "--top", "5", "--explain"]
    subprocess.run(["riskscope", "score", *arguments], check=True)
    assert len(Path("next.csv").read_text().splitlines()) == 6


def review_app_serves_its_pages() -> None:
    with subprocess.Popen(["riskscope", "review", "--port", "0"], stdout=subprocess.PIPE, text=True) as app:
        try:
            address = next(found[0] for line in app.stdout for found in [re.findall(r"http://\S+", line)] if found)
            assert b"password" in urlopen(address, timeout=120).read()
            assert urlopen(f"{address}/static/review.css", timeout=120).read()
        finally:
            app.terminate()


def real_example_has_its_data() -> None:
    from flows.demos import DEMOS

    assert len(DEMOS["adult"].table()) == 32_561


def pymc_samples_the_model() -> None:
    from riskmodels import SelectiveRiskModel
    from riskmodels.simulate import simulate_testing

    past = simulate_testing(500, random_state=0)
    model = SelectiveRiskModel(prevalence=past.prevalence, anchors=["x0", "x1"], method="quick").fit(past.X, past.y)
    assert "risk_coef" in model.posterior_["posterior"]
    with model.model_:
        import pymc

        trace = pymc.sample(draws=20, tune=20, chains=1, progressbar=False, compute_convergence_checks=False)
    assert trace["posterior"].sizes["draw"] == 20


print(f"Python {sys.version.split()[0]}, PyMC {version('pymc')}, ArviZ {version('arviz')}", flush=True)
packages_are_typed()
demo_runs_every_stage()
champion_scores()
review_app_serves_its_pages()
real_example_has_its_data()
pymc_samples_the_model()
