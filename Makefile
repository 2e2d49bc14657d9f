PYTHON ?= python3
BIN := .venv/bin
MINIMUM := .venv-minimum
NEWEST := .venv-newest
WHEEL := .venv-wheel
TESTED := tested-versions.txt
TESTS ?= -n 2 --dist worksteal

# Python compiles only the modules that are used, and must keep them for the tests' subprocesses.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs text-encoder test test-minimum test-newest test-wheel renew-versions lint

# A Python that is newer than the tested versions has no wheels for them, and gets the newest.
define install
$(BIN)/python -m pip install --quiet --constraint $(TESTED) --only-binary :all: $(1) || { \
	echo "The versions in $(TESTED) do not install here. Trying the newest instead."; \
	$(BIN)/python -m pip install --quiet $(1); }
endef

demo: .venv/.installed
	$(BIN)/headstart demo

# The site goes to site/. A warning, a broken link or a broken anchor fails the build.
# Ruff must be on the path to lay out signatures. The extra holds MkDocs below version 2.
docs: .venv/.installed-docs
	NO_MKDOCS_2_WARNING=1 PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build --strict

# The workers fill the cores, so idle BLAS and OpenMP threads must sleep, not spin.
test: .venv/.installed-dev
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -rfEs $(TESTS)

# The tests never download this model. Without it, those that need it are skipped.
text-encoder: .venv/.installed-dev
	$(BIN)/python -c "from headstart.encoding.text.sentence_model import SentenceModel as M; M('Xenova/all-MiniLM-L6-v2')"

# Two versions of numba would overwrite each other's cache, so this one has its own.
test-minimum: $(MINIMUM)/.installed
	NUMBA_CACHE_DIR=$(CURDIR)/$(MINIMUM)/numba $(MINIMUM)/bin/pytest -q $(TESTS)

# A new environment each time, so that nothing stays at an earlier version.
test-newest:
	$(PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet --no-compile --editable ".[dev,docs]"
	NUMBA_CACHE_DIR=$(CURDIR)/$(NEWEST)/numba $(NEWEST)/bin/pytest -q -rfEs $(TESTS)

# What a user without a compiler gets. The demo runs outside the sources, so it sees only the wheel.
test-wheel:
	$(PYTHON) -m venv --clear $(WHEEL)
	$(WHEEL)/bin/python -m pip wheel --quiet --no-deps --wheel-dir $(WHEEL)/dist .
	$(WHEEL)/bin/python -m pip install --quiet --no-compile --only-binary :all: $(WHEEL)/dist/*.whl
	cd $(WHEEL) && PYTHONPATH= bin/headstart demo

renew-versions: test-newest
	{ echo '# The versions that the tests passed with. `make renew-versions` writes this file.'; \
	$(NEWEST)/bin/python -m pip freeze --exclude-editable; } > $(TESTED)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml $(TESTED) | $(BIN)/python
	$(call install,--editable .)
	touch $@

.venv/.installed-%: pyproject.toml $(TESTED) | $(BIN)/python
	$(call install,--no-compile --editable ".[$*]")
	touch $@ .venv/.installed

$(MINIMUM)/bin/python:
	$(PYTHON) -m venv $(MINIMUM)

$(MINIMUM)/.installed: pyproject.toml | $(MINIMUM)/bin/python
	$(MINIMUM)/bin/python tests/minimum_versions.py > $(MINIMUM)/constraints.txt
	$(MINIMUM)/bin/python -m pip install --quiet --no-compile --constraint $(MINIMUM)/constraints.txt --editable ".[dev]"
	touch $@
