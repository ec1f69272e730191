PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP ?= $(BIN)/python -m pip
INSTALLED := $(VENV)/.installed

.PHONY: install demo test studies lint reference bench check-install

install: $(INSTALLED)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "respcli needs Python 3.11 or later; try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	VIRTUAL_ENV=$(VENV) $(PIP) install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: $(INSTALLED)
	$(BIN)/respcli ingest fixtures/quiz.csv --items fixtures/quiz_items.csv \
	  | $(BIN)/respcli run quiz --covariate study_time --covariate strategy -o demo/quiz
	$(BIN)/respcli ingest fixtures/exam_early.csv -o demo/exam_early.parquet
	$(BIN)/respcli ingest fixtures/exam_late.csv \
	  | $(BIN)/respcli run exam --baseline demo/exam_early.parquet -o demo/exam
	@echo "Reports on the simulated data:"
	@echo "  demo/quiz/report.html"
	@echo "  demo/exam/report.html"

# Tests of one file share their fitted models, so a file stays with one worker.
test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# The longest studies of accuracy. Run them after changing a sampler or a model.
studies: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses 2 -m study
	$(BIN)/python -m benchmarks.calibration_exactness

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites docs/commands.md from --help, with $(VENV) or else the environment in use.
reference:
	PATH="$(BIN):$$PATH" python -m docs.reference

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

# Downloads every dependency four times over. Needs python3.11 and python3.13 on PATH.
check-install: $(INSTALLED)
	$(BIN)/python -m pytest -m install tests/operations/test_install.py
