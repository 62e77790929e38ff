PEER := target/oacp-cli
PYTHON := PYTHONDONTWRITEBYTECODE=1 $(PEER)/bin/python

.PHONY: demo test lint interop bench docs

demo: ## Build, then show two agents at work in a temporary home
	cargo build --locked
	PATH="$(CURDIR)/target/debug:$$PATH" sh docs/demo.sh

test: ## Unit, property and command-line tests; needs only Rust and git
	cargo test --locked

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

interop: $(PEER)/installed ## Share a workspace with the real oacp-cli; needs Python 3
	cargo build --locked
	OACP_BIN=target/debug/oacp $(PYTHON) -m unittest discover --start-directory tests/interop

bench: $(PEER)/installed ## Time whole commands beside oacp-cli; ONLY=word picks some
	cargo build --locked --release
	OACP_BIN=target/release/oacp $(PYTHON) tests/bench/bench.py $(ONLY)

docs: ## Write docs/commands.md again
	SNAPSHOTS=overwrite cargo test --locked --lib the_command_reference

$(PEER)/installed: tests/interop/requirements.txt
	python3 -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
