# Each target sets up what it needs in a virtual environment of this folder.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo try test fuzz lint docs notebooks bench benchmarks starters wheel installs

demo: $(VENV)/.core
	$(BIN)/biochord demo --out results/demo

try: $(VENV)/.server
	$(BIN)/biochord try

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# Damaged files of each format, none of which may take 2 s or 300 MB. About five minutes.
CASES ?= 5000
fuzz: $(VENV)/.test
	$(BIN)/python -m tests.io.fuzzing $(CASES) $(SEED)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict --quiet

# Runs the notebooks. With SAVE=--inplace it also keeps their outputs.
NOTEBOOKS ?= notebooks/*.ipynb
notebooks: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" sh -c 'ls $(NOTEBOOKS) | xargs -n 1 -P 2 jupyter execute $(SAVE)'

bench: $(VENV)/.test
	$(BIN)/python -m speed $(NAMES)

benchmarks: $(VENV)/.encrypted
	$(BIN)/biochord benchmark $(NAMES) --check --n-jobs -1 $(OPTIONS)

# Rebuilds the shipped models from the recordings in BIOCHORD_DATA, in about 20 minutes.
starters: $(VENV)/.core
	$(BIN)/python -m biochord.starters.building "$(BIOCHORD_DATA)" $(NAMES) $(OPTIONS)

# The quick tests with the lowest declared versions on the oldest Python, and with uv's own
# choice on the newest. Only the product's floors are lowered, since the test tools declare none.
OLDEST ?= 3.11
NEWEST ?= 3.13
TESTS ?= tests
installs: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra server --extra postgres --extra dask \
		--extra media --extra speech --extra lsl --extra encrypted --resolution lowest-direct --python $(OLDEST) -o $(VENV)/lowest.txt --upgrade
	$(call try_install,lowest,$(OLDEST),--constraint $(VENV)/lowest.txt)
	$(call try_install,newest,$(NEWEST))

define try_install
	$(BIN)/uv venv --quiet --clear --python $(2) $(VENV)/$(1)
	$(BIN)/uv pip install --quiet --python $(VENV)/$(1) $(3) --editable ".[test,media]"
	env -u BIOCHORD_DATA $(VENV)/$(1)/bin/pytest -q $(TESTS)
endef

wheel: $(VENV)/.dev
	$(BIN)/python -m build --wheel --no-isolation

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.server: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[server]"
	touch $@ $(VENV)/.core

# The dev extra holds the test extra, so that need not be resolved again.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev,media]"
	touch $@ $(VENV)/.test $(VENV)/.core

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*,media]"
	touch $@ $(VENV)/.core
