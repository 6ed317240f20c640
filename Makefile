PYTHON ?= python3
BIN := .venv/bin
SAMPLE := headhunter_tf/data/sample
# uv installs in a fraction of pip's time. Without byte code, importing TensorFlow takes 20 s.
INSTALL := $(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: install quickstart test test-quick lint spacy-model opensearch opensearch-stop

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --quiet --editable '.[dev,augment]'
	touch $@

quickstart: install
	$(BIN)/headhunter ask --corpus=$(SAMPLE)/documents "Which expense is NOT reimbursed?" hotels "traffic fines" trains
	$(BIN)/headhunter ask --corpus=$(SAMPLE)/documents "What is the hotel limit in Oslo?" "130 euros" "150 euros" "190 euros"
	$(BIN)/headhunter ask --corpus=$(SAMPLE)/documents "In which year was Juniper Kite founded?" 1998 2004 2015
	$(BIN)/headhunter train --flagfile=flags/quickstart.flags
	$(BIN)/headhunter ask --model=runs/quickstart "Where is milk kept cold?" oven fridge drawer

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

test-quick: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# spaCy's English model is not on PyPI. This takes it from conda-forge, for machines that cannot reach GitHub.
spacy-model: .venv/installed-spacy-model

.venv/installed-spacy-model: | $(BIN)/uv
	micromamba create --yes --quiet --no-deps --prefix $(CURDIR)/.venv/spacy-model \
		--override-channels --channel conda-forge spacy-model-en_core_web_sm=3.8.0
	echo ../../../spacy-model > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/spacy-model.pth"
	touch $@

opensearch:
	@.ci/opensearch start

opensearch-stop:
	@.ci/opensearch stop
