PYTHON ?= python3
MCISING_PYTHON ?= python3.13
BIN := .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Only the modules in use are compiled, when first imported, and their bytecode must be kept.
unexport PYTHONDONTWRITEBYTECODE
# A script opts in to Biome and tsc with this first line, which every new one has.
CHECKED_SCRIPTS = $(shell grep -rl '^// @ts-check' assets/web assets/site tools)

.PHONY: run test test-fast test-scripts test-torch lint scripts browser bench bench-ablation

run: .venv/app
	$(BIN)/gibbslab serve $(ARGS)

test:
	$(MAKE) -j 2 browser lint test-scripts .venv/torch/ready
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)
	$(MAKE) test-torch

# The Hub client fails on a huge timeout, and these tests call transformers directly.
test-torch: .venv/torch/ready
	HF_HUB_ETAG_TIMEOUT=600 .venv/torch/bin/python -m pytest --noconftest tests/torch $(ARGS)

# An empty model cache makes a test fail here if it needs a model and lacks the marker.
test-fast: .venv/test test-scripts
	HF_HUB_OFFLINE=1 HF_HUB_CACHE=.venv/no-models $(BIN)/python -m pytest -n 2 --dist loadfile \
		-m "not slow and not model" tests/unit tests/integration $(ARGS)

test-scripts:
	node --disable-warning=MODULE_TYPELESS_PACKAGE_JSON --test --test-reporter=dot 'tests/unit/*.test.mjs'

lint: .venv/test node_modules/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports --no-cache
	$(BIN)/python tools/build_kernels.py --check
	node_modules/.bin/biome ci $(CHECKED_SCRIPTS) tests/unit/*.test.mjs
	node_modules/.bin/tsc
	node tools/build_scripts.mjs --check

scripts: node_modules/ready
	node tools/build_scripts.mjs

node_modules/ready: package.json
	npm install --silent
	touch $@

browser: .venv/test
	sh tools/install_test_programs.sh $(BIN)/python

bench: .venv/bench .venv/torch/ready .venv/mcising/ready browser
	GIBBSLAB_PEER_PYTHON=.venv/torch/bin/python GIBBSLAB_MCISING_PYTHON=.venv/mcising/bin/python \
		$(BIN)/python -m benchmarks $(ARGS)

bench-ablation: .venv/torch/ready
	HF_HUB_ETAG_TIMEOUT=600 .venv/torch/bin/python -m benchmarks ablation

# transformers needs an older tokenizers than the lab takes alone, so it has its own environment.
# It is installed as a user would install it, with no version named.
.venv/torch/ready: pyproject.toml constraints.txt | .venv/test
	$(PYTHON) -m venv .venv/torch
	grep -v '^tokenizers' constraints.txt > .venv/torch/constraints.txt
	.venv/torch/bin/python -m pip install --quiet --no-compile --constraint .venv/torch/constraints.txt \
		--editable . torch transformers ipykernel nbconvert playwright psutil pytest threadpoolctl
	touch $@

# mcising has no build for a newer Python.
.venv/mcising/ready: | $(BIN)/python
	$(MCISING_PYTHON) -m venv .venv/mcising
	.venv/mcising/bin/python -m pip install --quiet mcising==1.1.0
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Gibbs Lab needs Python 3.15 or newer: make PYTHON=python3.15 run")'
	$(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; }

.venv/app: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@ .venv/app
