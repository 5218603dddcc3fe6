# Each target sets up the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
SERVING_VENV = .venv-serving
NEWEST_VENV ?= .venv-newest
NEWEST_PYTHON ?= $(shell $(PYTHON) .ci/newest_python.py)
NEWEST_BIN = $(abspath $(NEWEST_VENV))/bin
PYTEST = $(BIN)/python -m pytest -n 2 --dist loadfile
PAGE = keras_cabsa/src/reviews/page
PORTABLE = tests/backbones tests/layers tests/models tests/shapley tests/utils

.PHONY: quickstart test test-backends test-slow test-install lint reference

quickstart: $(VENV)/installed
	$(BIN)/python examples/quickstart.py

test: $(VENV)/installed-test
	$(PYTEST) -m "not slow and not thorough"

test-backends: $(VENV)/installed-all
	KERAS_BACKEND=jax $(PYTEST) -m "not slow" $(PORTABLE)
	KERAS_BACKEND=torch $(PYTEST) -m "not slow" $(PORTABLE)

test-slow: $(VENV)/installed-all $(SERVING_VENV)/installed
	SERVING_PYTHON=$(abspath $(SERVING_VENV))/bin/python $(PYTEST) -m "slow or thorough"

# What a new user does: a fresh install on the newest Python, and the first commands.
# setuptools would pack whatever an earlier build left in build/lib.
test-install: export PYTHONPATH =
test-install:
	rm -rf build/lib
	"$(NEWEST_PYTHON)" -m venv --clear $(NEWEST_VENV)
	$(NEWEST_BIN)/pip install --quiet .
	cd $(NEWEST_VENV) && $(NEWEST_BIN)/python $(CURDIR)/examples/quickstart.py
	cd $(NEWEST_VENV) && KERAS_CABSA_CACHE=cache \
		$(NEWEST_BIN)/keras-cabsa report sample --model reviews-small

lint: $(VENV)/installed-test $(PAGE)/node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd $(PAGE) && npx tsc
	cd $(PAGE) && npx biome check --error-on-warnings

# The API reference, from the docstrings. pdoc sees lazy names only once they are loaded.
PDOC = from keras_cabsa import *; from keras_cabsa.reviews import *; \
	from keras_cabsa.models import *; from keras_cabsa.serving import *; \
	import pdoc.__main__ as pdoc; pdoc.cli()
reference: $(VENV)/installed-test
	$(BIN)/python -c "$(PDOC)" --docformat google --output-directory build/reference keras_cabsa

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-test: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

$(VENV)/installed-all: $(VENV)/installed-test
	$(BIN)/pip install --quiet --editable ".[spark]" jax torch==2.13.0
	touch $@

$(PAGE)/node_modules/installed: $(PAGE)/package.json
	cd $(PAGE) && npm install --silent --no-package-lock
	touch $@

# The release line of TF Serving 2.20, without this package.
$(SERVING_VENV)/installed:
	$(PYTHON) -m venv $(SERVING_VENV)
	$(SERVING_VENV)/bin/pip install --quiet tensorflow==2.20.0 tensorflow-text==2.20.1 \
		tensorflow-serving-api==2.20.0
	touch $@
