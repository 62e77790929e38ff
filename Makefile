PEER := target/oacp-cli
PYTHON := PYTHONDONTWRITEBYTECODE=1 $(PEER)/bin/python

FORGE := target/forge

HCOM := target/hcom

PREVIOUS := target/previous/target/release/oacp

# Outside the checkout, since Claude Code is run as `nobody`.
CLIENTS := /var/tmp/oacp-clients
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo env "PATH=$$PATH")

HOST = $(shell rustc --print host-tuple)
# With a named target, the flag reaches the binary and not the build scripts.
STATIC = $(if $(findstring linux,$(HOST)),RUSTFLAGS="-C target-feature=+crt-static")
FUZZ := yaml trailer profile shell event plan patch output manifest
FUZZ_SECONDS := 180
SOAKS := mail fleet backlog git remote machines

.PHONY: demo picture test lint lint-scripts deny interop runtimes forge crash soak fuzz bench docs dist wheel

demo: ## Build, then show a plan being worked, reviewed and merged in a temporary home
	cargo build --locked --profile demo
	PATH="$(CURDIR)/target/demo:$$PATH" sh docs/demo.sh

picture: ## Draw docs/view.svg again, from the demo; needs Python 3 and tmux
	cargo build --locked --profile demo
	PATH="$(CURDIR)/target/demo:$$PATH" sh docs/demo.sh python3 $(CURDIR)/docs/picture.py > /dev/null

test: ## Unit, property and command-line tests; needs only Rust and git
	cargo test --locked

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

lint-scripts: target/linters/installed ## Needs Python 3 and shellcheck
	.ci/lint-scripts target/linters/bin

deny: ## Licences, sources and advisories of all crates; needs cargo-deny
	cargo deny --locked check bans licenses sources
	if cargo deny fetch db; then cargo deny --locked check advisories; \
	else echo "The database of advisories cannot be fetched here, so they are not checked."; fi

interop: $(PEER)/installed ## Share a workspace with the real oacp-cli; needs Python 3
	cargo build --locked
	OACP_BIN=target/debug/oacp $(PYTHON) -m unittest discover --start-directory tests/interop

runtimes: $(CLIENTS)/installed ## Work in the real clients, on scripted models; needs Linux, root, npm, iproute2 and tmux
	cargo build --locked
	$(AS_ROOT) python3 -B tests/runtimes/run.py target/debug/oacp $(CLIENTS)/node_modules/.bin $(ONLY)

forge: $(FORGE)/installed ## Pull requests and issues, on the real Gitea and a fake of GitHub; needs micromamba, npm and Python 3
	cargo build --locked
	$(FORGE)/python/bin/python -B tests/forge/run.py target/debug/oacp $(FORGE)/gitea/bin/gitea $(FORGE)/node_modules $(ONLY)

crash: $(PEER)/installed ## Kill commands and fill the disk at each write, and cut the power; needs Linux and strace
	cargo build --locked
	OACP_BIN=target/debug/oacp $(PYTHON) tests/stress/crash.py $(ONLY)
	OACP_BIN=target/debug/oacp $(PYTHON) tests/stress/power_cut.py

soak: $(PEER)/installed ## Mail, a fleet, a backlog, git, mail between machines and a plan on four, through kills and failures; SOAKS=mail picks one, COUNT=n its size
	cargo build --locked --release
	for each in $(SOAKS); do OACP_BIN=target/release/oacp $(PYTHON) tests/stress/soak_$$each.py $(COUNT) || exit; done

fuzz: ## Needs cargo-fuzz. A finding lands in fuzz/artifacts; keep it in tests/fuzz
	cp Cargo.lock fuzz/
	cp fuzz/manifest.toml fuzz/Cargo.toml
	for each in $(FUZZ); do mkdir -p fuzz/corpus/$$each && cargo fuzz run --sanitizer none $$each \
		fuzz/corpus/$$each tests/fuzz/$$each -- -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=3 || exit; done

# Its plans wait for git and for builds, so it is spared the time of link-time optimization.
$(PREVIOUS):
	mkdir -p target/previous
	git archive 4e8724f | tar -x -C target/previous
	cd target/previous && CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 cargo build --locked --release --target-dir target

bench: $(PEER)/installed $(HCOM)/installed $(PREVIOUS) ## Time whole commands beside oacp-cli and hcom, and plans beside the last release; ONLY=word picks some
	cargo build --locked --release
	OACP_BIN=target/release/oacp OACP_PREVIOUS=$(CURDIR)/$(PREVIOUS) HCOM_BIN=$(CURDIR)/$(HCOM)/bin/hcom \
		$(PYTHON) tests/bench/bench.py $(ONLY)

docs: ## Write docs/commands.md, the tables of docs/configuration.md and the life-cycle's tables.txt again
	SNAPSHOTS=overwrite cargo test --locked --lib -- the_command_reference the_manual_lists as_the_tables_say

dist: ## An archive for this platform in target/dist; static on Linux
	$(STATIC) cargo build --locked --release --target $(HOST)
	packaging/dist.sh $(HOST)

wheel: target/maturin/bin/maturin ## The same binary as a wheel, for uv and pipx
	$(STATIC) $< build --release --target $(HOST) --out target/dist

target/maturin/bin/maturin:
	python3 -m venv target/maturin
	target/maturin/bin/pip install --quiet --disable-pip-version-check 'maturin>=1.9,<2'

target/linters/installed: .ci/linters.txt
	python3 -m venv target/linters
	target/linters/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(FORGE)/installed: tests/forge/requirements.txt tests/forge/packages.txt
	python3 -m venv $(FORGE)/python
	$(FORGE)/python/bin/pip install --quiet --disable-pip-version-check --requirement tests/forge/requirements.txt
	npm install --silent --ignore-scripts --prefix $(FORGE) $$(cat tests/forge/packages.txt)
	micromamba create --quiet --yes --prefix $(CURDIR)/$(FORGE)/gitea --override-channels --channel conda-forge gitea=1.25
	touch $@

$(HCOM)/installed:
	python3 -m venv $(HCOM)
	$(HCOM)/bin/pip install --quiet --disable-pip-version-check hcom==0.7.31
	touch $@

$(CLIENTS)/installed: tests/runtimes/clients.txt
	npm install --silent --prefix $(CLIENTS) $$(cat $<)
	touch $@

$(PEER)/installed: tests/interop/requirements.txt
	python3 -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@
