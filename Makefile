PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-slow lint bench constraints

demo: .venv/installed
	$(BIN)/riskscope demo

test: .venv/installed .venv/tables
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/installed .venv/tables
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/peers
	@for name in $(basename $(notdir $(sort $(wildcard benchmarks/*_speed.py)))); do \
		echo "== $$name"; $(BIN)/python -m benchmarks.$$name || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "Did not finish:$$failed"; exit 1; }

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable ".[dask]" --group test
	touch $@

.venv/tables: .venv/installed
	$(INSTALL) --group tables --no-deps --ignore-requires-python --no-compile --upgrade --target $@
	touch $@

.venv/peers: .venv/installed
	$(INSTALL) --group peers
	touch $@

constraints:
	uv pip compile pyproject.toml --all-extras --group test --group peers --universal --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt
