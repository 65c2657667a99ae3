# Each target installs what it needs into .venv. uv finds the interpreter that .python-version names, or downloads it.
# Where uv is not on the PATH, it is installed into .uv with PYTHON, which may be any Python 3.
PYTHON ?= python3
UV ?= $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin

.PHONY: demo test lint benchmark reference

# Without a bytecode cache, every command would compile spoofkit and its libraries again.
unexport PYTHONDONTWRITEBYTECODE

demo: .venv/has-core
	$(BIN)/spoofkit run demo --work exp/demo

# The cluster tests mostly wait, so three processes suit two cores.
test: .venv/has-test
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck -x .ci/* recipes/*.sh recipes/*/*.sh

benchmark: .venv/has-benchmark
	$(BIN)/python benchmarks/run.py

reference: .venv/has-core
	$(BIN)/python docs/make_reference.py >docs/reference.md

# has-core is the package alone; any other suffix names an extra.
.venv/has-%: pyproject.toml .venv/python-version
	$(UV) pip install --system-certs --quiet --python $(BIN)/python --editable '.$(if $(filter-out core,$*),[$*])'
	touch $@

.venv/python-version: .python-version | $(filter .uv/%,$(UV))
	$(UV) venv --system-certs --quiet --clear --no-project --python "$$(cat $<)" .venv
	cp $< $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/python -m pip install --quiet uv
