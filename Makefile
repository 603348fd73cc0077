SHELL := bash
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo check test lint bytecode bench docs lock

demo: .venv/runtime  ## Watch a contract stop a false claim whose tests are green
	@examples/demo/run.sh

check: lint bytecode  ## The quick loop: lint, types, and the tests that need nothing more installed
	pytest -q -n auto --dist worksteal -m "not (agent or docker or root or tools or slow)" $(ARGS)

test: .venv/development bytecode  ## Install the real tools, agents and Docker engine, and run every test
	.ci/with-tools.sh pytest -n 3 --dist worksteal --durations 15 $(ARGS)

lint: .venv/development
	ruff check .
	ruff format --check .
	mypy
	lint-imports

# The tests start the command hundreds of times. Under PYTHONDONTWRITEBYTECODE each start would compile it.
bytecode: .venv/development
	@python -m compileall -q goal_auditor

bench: .venv/development  ## The speed targets; needs an otherwise idle machine
	.ci/with-tools.sh python -m benchmarks

docs: .venv/development  ## Write the generated pages again
	python -m tests.support.reference
	python -m goal_auditor.reports.schemas docs/schemas

lock:  ## Pin the newest versions that pyproject.toml allows; needs uv
	uv export --upgrade --all-extras --no-hashes --no-emit-project --no-annotate --no-header -q -o requirements.lock
	python .ci/wheels.py

.venv/runtime: pyproject.toml requirements.lock
	.ci/python.sh
	pip install --quiet --constraint requirements.lock --editable .
	@touch $@

.venv/development: .venv/runtime
	pip install --quiet --requirement requirements.lock
	@touch $@
