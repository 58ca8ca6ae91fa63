PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.txt
# The folder of sample clips that docs/performance.md names: footage/, or one beside the checkout.
FOOTAGE ?= $(patsubst %/,%,$(dir $(firstword $(wildcard footage/book.mkv ../*/book.mkv ../*/*/book.mkv))))

.PHONY: demo test test-slow lint docs bench soak install-service requirements footage

demo: $(if $(OPENAI_API_KEY),.venv/base,.venv/local)
	$(BIN)/robot-controller demo $(if $(VIDEO),--video "$(VIDEO)")

test: .venv/dev
	$(BIN)/pytest -n auto

# These also need Chromium, Mosquitto and systemd-analyze; .ci/run installs them.
# They mostly wait, so three run at a time.
test-slow: .venv/dev .venv/local .venv/serving
	$(BIN)/pytest -m slow -n 3 --timeout 900

lint: .venv/dev .venv/local
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict robot_controller
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python docs/generate_settings.py

bench: footage .venv/dev .venv/local .venv-peers/installed
	.ci/ros
	.ci/servers
	$(BIN)/python -m benchmarks "$(FOOTAGE)" --peers .venv-peers/bin/python --plot docs/gap.png

soak: .venv/dev
	$(BIN)/python -m benchmarks.soak

install-service:
	sh systemd/install.sh

# Pins what the environment holds. Local version labels such as +cpu would not install elsewhere.
requirements:
	$(BIN)/python -m pip freeze --exclude-editable | sed -E -e 's/\+.*//' \
	  -e '/^(numpy|torch)==/s/$$/; python_version < "3.15"/' \
	  -e '/^opencv-python-headless==/s/$$/; sys_platform != "darwin"/' > requirements.txt

footage:
	@test -f "$(FOOTAGE)/eat.mkv" || \
	  { echo "Put the clips that docs/performance.md names in footage/, or set FOOTAGE."; exit 2; }

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml requirements.txt | $(BIN)/python
	$(PIP) --editable ".[heic]"
	touch $@

.venv/dev .venv/local: pyproject.toml requirements.txt | $(BIN)/python
	@test "$(@F) $$(uname)" != "local Linux" || $(BIN)/python -m pip show -q torch 2>/dev/null || \
	  echo "Downloading PyTorch, 3 GB with CUDA. To avoid that, press Ctrl-C and see the README."
	$(PIP) --editable ".[$(@F),heic]"
	touch $@

.venv/serving: .venv/local
	$(PIP) "transformers[serving]" requests
	touch $@

.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
