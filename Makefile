SHELL := /bin/bash
OUT ?= out/demo
JOBS ?= $(shell nproc)
ENTER := source scripts/env.sh &&

.PHONY: demo test lint settings clean

demo:  ## The real nodes on a simulated dive
	scripts/setup.sh
	$(ENTER) scripts/demo.sh "$(OUT)"

test: lint  ## Lint, types and every test
	$(ENTER) python -m pytest --numprocesses $(JOBS) --maxprocesses 4 --dist worksteal $(TESTS)

lint:
	scripts/setup.sh train,dev
	$(ENTER) ruff check && ruff format --check && mypy && lint-imports

settings:  ## Rewrite config/seafind.yaml and docs/settings.md from the schema
	scripts/setup.sh
	$(ENTER) python scripts/describe_settings.py

clean:
	rm -rf .work
