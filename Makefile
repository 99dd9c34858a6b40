# Each target sets up what it needs in $(VENV), with only Python 3.11 or later and make.
PYTHON ?= python3
VENV ?= .venv
# The extra for NVIDIA's compiler: cu13, cu12, or nothing. The tests compile with it, GPU or not.
CUDA ?= cu13

ifeq ($(OS),Windows_NT)
BIN := $(VENV)/Scripts
else
BIN := $(VENV)/bin
endif

# Packages are installed uncompiled. Without cached bytecode, each process would compile JAX afresh.
unexport PYTHONDONTWRITEBYTECODE

comma := ,
with_cuda := $(if $(CUDA),$(comma)$(CUDA))
# `make lab` adds the CUDA extra only where there is a driver to use it.
lab_extras := $(if $(and $(CUDA),$(shell nvidia-smi -L 2>&1 | grep "^GPU")),[$(CUDA)])
install = "$(BIN)/python" -m pip install --quiet --no-compile --disable-pip-version-check --editable ".$(1)" && touch $@

.PHONY: lab demo test test-browser test-colab test-cuda12 test-torch lint format extension bench install-check clean

lab: $(VENV)/base.installed
	"$(BIN)/kraise-lab" $(ARGS)

demo: $(VENV)/base.installed
	"$(BIN)/kraise-lab" demo

test: $(VENV)/dev-$(CUDA).installed
	"$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadgroup -m "not browser" $(ARGS)

# Needs Chromium on the PATH.
test-browser: $(VENV)/dev-$(CUDA).installed $(VENV)/colab-widgets
	"$(BIN)/python" -m pytest tests/browser --require-browser $(ARGS)

# Colab's Python where there is one.
colab_python = $(shell python3.13 -c "print('python3.13')" 2>/dev/null || echo $(PYTHON))

test-colab:
	$(colab_python) -m tests.colab "$(VENV)/colab" $(ARGS)

# PyTorch is optional, so it is kept out of the environment that the other tests see.
test-torch: $(VENV)/dev-$(CUDA).installed $(VENV)/torch
	PYTHONPATH="$(VENV)/torch" "$(BIN)/python" -c "import torch"
	PYTHONPATH="$(VENV)/torch" "$(BIN)/python" -m pytest tests/runtime -k torch $(ARGS)

# The two versions of CUDA cannot share an environment.
test-cuda12:
	$(MAKE) test VENV="$(VENV)/cuda12" CUDA=cu12 ARGS="-m nvrtc"

lint: $(VENV)/dev-$(CUDA).installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

format: $(VENV)/dev-$(CUDA).installed
	"$(BIN)/ruff" check --fix .
	"$(BIN)/ruff" format .

# Needs Node. The built bundle is committed, so only a change to extension/src calls for it.
extension: $(VENV)/base.installed
	cd extension && npm ci && PATH="$(abspath $(BIN)):$$PATH" npm run build

bench: $(VENV)/bench-$(CUDA).installed
	"$(BIN)/python" -m tests.bench $(ARGS)

install-check: $(VENV)/dev-$(CUDA).installed
	"$(BIN)/python" -m tests.install $(ARGS)

clean:
	rm -rf "$(VENV)" build dist .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('kraise-lab needs Python 3.11 or later: name one, as in make PYTHON=python3.12')"
	$(PYTHON) -m venv "$(VENV)"

$(VENV)/base.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install,$(lab_extras))

$(VENV)/dev-$(CUDA).installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install,[dev$(with_cuda)])

$(VENV)/bench-$(CUDA).installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(call install,[bench$(with_cuda)])

$(VENV)/torch: | $(VENV)/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --no-compile --disable-pip-version-check --target $@ torch==2.13.0

$(VENV)/colab-widgets: tests/colab/pins.txt | $(VENV)/pyvenv.cfg
	rm -rf $@
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps --target $@ --constraint $< ipywidgets anywidget ipython-genutils
