PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pins

demo: .venv/installed
	@$(BIN)/python examples/demo/run.py

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins:
	$(BIN)/uv pip compile -q pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements-dev.txt

.venv/installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install -q -c requirements-dev.txt uv; }
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -r requirements-dev.txt -e .
	touch $@
