PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint wheel-check benchmark
demo: .venv/product
	$(BIN)/weathercam demo

test: .venv/dev
	$(BIN)/pytest -n 2

lint: .venv/dev build/namespace
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy build/namespace/weathercam benchmarks training
	cd build/namespace && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache

wheel-check: .venv/dev
	PYTHON=$(BIN)/python .ci/wheel-check

benchmark: .venv/dev
	$(BIN)/python -m benchmarks.speed

.venv/product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/product

# Static checkers need the directories laid out as they are once installed.
build/namespace:
	mkdir -p $@/weathercam
	for part in monitor recognition storage; do ln -s ../../../$$part $@/weathercam/$$part; done
	ln -s ../../../alembic $@/weathercam/migrations
