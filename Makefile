PYTHON ?= python3
BIN := .venv/bin
SOURCE := toolfleet worker scheduler tools language

.PHONY: demo test lint chaos bench pins

demo: .venv/installed
	@$(BIN)/python examples/demo/run.py

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deno fmt -q --check --line-width 120 toolfleet/dashboard/js toolfleet/dashboard/css
	$(BIN)/deno lint -q toolfleet/dashboard/js

chaos: .venv/installed
	$(BIN)/python -m tests.chaos $(ARGS)

# The peers' packages go in a folder of their own, since they are not our dependencies.
bench: .venv/installed
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python --target .venv/peers \
		-r benchmarks/peers/requirements.txt -c requirements-dev.txt
	$(BIN)/python -m compileall -q $(SOURCE)
	PYTHONPATH=.venv/peers $(BIN)/python -m benchmarks $(ARGS)

pins:
	$(BIN)/uv pip compile -q pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install -q -c requirements-dev.txt uv; }
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -r requirements-dev.txt -e .
	$(BIN)/python -m compileall -q $(SOURCE)
	touch $@
