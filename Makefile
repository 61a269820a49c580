BENCHMARKS ?= $(shell sed -n 's/^`python -m benchmarks\.\(.*\)`$$/\1/p' docs/performance.md)

ifndef PYTHON
PYTHON := $(shell scripts/find_python.sh)
endif
PYTHON_VERSION := $(if $(PYTHON),$(shell $(PYTHON) -c "print('%d.%d' % __import__('sys').version_info[:2])"))
ifeq ($(PYTHON_VERSION),)
ifdef ROS_DISTRO
$(error ROS_DISTRO is $(ROS_DISTRO), but no Python imports its rclpy. Source its setup.bash, or unset ROS_DISTRO to use the rclpy wheels)
endif
$(error No Python 3.10 or later was found. Install Python $(file < .python-version), or pass PYTHON=/path/to/python)
endif

# A sourced ROS 2 gets an environment of its own, which also sees the system's packages.
VENV := .venv$(if $(ROS_DISTRO),-$(ROS_DISTRO))
BIN := $(VENV)/bin
CORE := $(VENV)/.core-$(PYTHON_VERSION)
SET_UP := $(PYTHON) -u scripts/install_environment.py
CHECK_ROS := $(if $(ROS_DISTRO),true,$(SET_UP) check-ros $(VENV))
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
ROS_EXTRAS := ,ros,test-ros
DEMO := config/demo.yaml --out runs/demo-$(shell date +%Y%m%d-%H%M%S) --seed 0

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: demo test bench lock check-ros
.NOTPARALLEL:

demo:
	@if $(CHECK_ROS); then \
		$(MAKE) --silent $(if $(ROS_DISTRO),$(CORE),$(VENV)/.ros) && \
		$(BIN)/robogate live $(DEMO) --sim; \
	else \
		echo "Running the demo without ROS."; \
		$(MAKE) --silent $(CORE) && $(BIN)/robogate run $(DEMO); \
	fi

test: check-ros $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

bench: check-ros $(VENV)/.tools
	$(INSTALL) --no-warn-conflicts --editable ".[bench]" nscore==0.1.2
	set -e; for topic in $(BENCHMARKS); do OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.$$topic; done

lock:
	uv pip compile setup.py --all-extras --universal --upgrade --python-version 3.10 \
		--python $(PYTHON) --no-header --no-annotate --quiet --output-file requirements.lock

check-ros:
	@$(CHECK_ROS)

$(CORE): requirements.lock setup.py
	@$(SET_UP) core $(VENV)
	@touch $@

$(VENV)/.ros: $(CORE)
	@$(SET_UP) extras $(VENV) ros
	@touch $@

# Only the codec of openpi-client is used, and its own requirements would hold NumPy back.
$(VENV)/.tools: $(CORE)
	@$(SET_UP) extras $(VENV) servers,dask,datasets,test$(if $(ROS_DISTRO),,$(ROS_EXTRAS))
	@$(INSTALL) --no-deps openpi-client==0.1.2
	@touch $@
