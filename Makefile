PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow test-install lint docs pictures bench reproduce

demo: $(VENV)/.installed
	$(BIN)/cavb demo

test: lint
	$(BIN)/python -m compileall -q src  # Once, and not in each process that a test starts.
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: $(VENV)/.installed-dev $(VENV)/.installed-docs
	$(BIN)/pytest -m slow

# A plain install, with every direct dependency at the lowest version that pyproject.toml allows.
test-install: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct --reinstall-package cavb .
	build/lowest/bin/python tests/install_check.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/python manual/build_site.py

pictures: $(VENV)/.installed-dev
	$(BIN)/python manual/pictures.py

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/speed.py $(BENCH)

reproduce: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/reproduce.py

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $(VENV)/.installed $@

$(VENV)/.installed-docs: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[docs]"
	touch $@
