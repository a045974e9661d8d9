# Every target installs what it needs into .tools, needs no root, and leaves your kubeconfig alone.

TOOLS := .tools/bin
BIN := $(or $(CARGO_TARGET_DIR),target)/debug
SCRIPTS := .ci/run scripts/*.sh tests/lab/tools/* crates/checks/src/cuda/probe.sh
# Each end-to-end test runs a control plane of its own.
export RUST_TEST_THREADS ?= 3

.PHONY: build demo lab test test-samples lint generate tools

build:
	cargo build --locked --workspace

demo: tools build
	$(BIN)/gpugate-lab demo

# make lab SCENARIO=FILE runs another fleet.
lab: tools build
	$(BIN)/gpugate-lab up $(SCENARIO)

test: tools build
	cargo test --locked --workspace --no-fail-fast

# Runs the product over a folder of real node labels and tool output: make test-samples SAMPLES=FOLDER
test-samples: build
	GPUGATE_SAMPLES=$(abspath $(SAMPLES)) cargo test --locked --workspace --features gpugate-e2e/samples --test samples

lint: tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features gpugate-e2e/samples -- --deny warnings
	$(TOOLS)/shellcheck $(SCRIPTS)
	$(TOOLS)/cargo-deny --locked --workspace check bans licenses sources
	$(TOOLS)/helm lint --quiet --strict manifests/chart --set webhook.url=https://gate.example

generate: build
	$(BIN)/gpugate-webhook --print-crd >manifests/chart/crds/gpugatepolicy.yaml

tools:
	@scripts/install-tools.sh
