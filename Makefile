PYTHON ?= python3
UV := .venv-uv/bin/uv
SYNC := $(UV) sync --locked --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
BIN := .venv/bin

# What `make gpu-kit` fetches, for a machine that has PyTorch and no network.
KIT_PYTHON ?= 3.12
KIT ?= annotated-types ml-dtypes onnx onnx2torch opencv-python-headless pillow-heif platformdirs \
	protobuf pydantic shapely simplejpeg typing-inspection
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))

.PHONY: setup demo lint test bench bundle installs gpu-kit gpu-check gpu-rehearsal

setup: .venv/.ready

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet "uv>=0.14,<0.15"

.venv/.ready: pyproject.toml uv.lock | $(UV)
	$(SYNC) --all-extras
	touch $@

.venv-demo/.ready: pyproject.toml uv.lock | $(UV)
	UV_PROJECT_ENVIRONMENT=.venv-demo $(SYNC) --no-dev --extra server
	touch $@

# The newest SAHI needs numpy 2, and Triton needs numpy 1.
.venv-sahi/.ready: | $(UV)
	$(PYTHON) -m venv --without-pip .venv-sahi
	$(UV) pip install --python .venv-sahi --compile-bytecode sahi supervision ultralytics --editable .
	touch $@

demo: .venv-demo/.ready
	.venv-demo/bin/python build/demo.py runs/demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Idle PyTorch threads would spin on the other worker's core.
test: setup
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile -m "not slow and not real_time"
	$(BIN)/pytest -m real_time

ONLY ?= table jobs speed
bench: setup .venv-sahi/.ready
	PYTHONPATH=tests:build $(BIN)/python benchmarks/run.py $(ONLY)

# Trains shipped bundles anew, into runs/recipes.
bundle: setup
	PYTHONPATH=build $(BIN)/python -m recipes $(NAME)

installs: setup
	$(BIN)/python tests/installs.py $(WHICH)

gpu-kit: | $(UV)
	rm -rf .gpu-kit
	$(UV) pip install --target .gpu-kit --python-version $(KIT_PYTHON) --no-deps \
		--python-platform x86_64-manylinux_2_28 --only-binary :all: \
		--constraint <($(UV) export --frozen --all-extras --no-hashes --no-emit-project) \
		$(KIT) $(if $(filter pydantic,$(KIT)),pydantic-core)
gpu-kit: SHELL := bash

gpu-check:
	PYTHONPATH="src:.gpu-kit:$$PYTHONPATH" $(GPU_PYTHON) benchmarks/gpu_check.py $(ARGS)

gpu-rehearsal: setup
	$(MAKE) gpu-check ARGS=--rehearse
