# Builds and tools live outside the checkout, so a second clone or a clean one starts warm.
ACTWISE_BUILD ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/actwise
CARGO_TARGET_DIR ?= $(ACTWISE_BUILD)/target
export ACTWISE_BUILD CARGO_TARGET_DIR

PORT ?= 8080
DATA ?= dailydialog
SWDA ?= swda
FUZZ_SECONDS ?= 60
ACTWISE := target/release/actwise
PAGE := target/release/actwise-page.tar.gz
GENERATOR := target/smollm.safetensors
PYTHON := "$(ACTWISE_BUILD)/python/bin/python" -B
CORPUS := "$$(test -d "$(DATA)" && echo "$(DATA)" || $(ACTWISE) data)"
WASM_SOURCES := Cargo.toml Cargo.lock .cargo/config.toml scripts/wasm.sh \
	$(shell find model-core/src model-core/Cargo.toml web -type f)

.PHONY: demo build native site prebuilt package test lint fuzz bench bench-browser bench-bulk bench-train models reproduce setup setup-test
.DELETE_ON_ERROR:
.NOTPARALLEL:

demo: build
	$(ACTWISE) serve dist --port $(PORT)

build: native site

native:
	@scripts/setup.sh native
	cargo build --release --locked --package actwise
	@mkdir -p $(dir $(ACTWISE))
	@cmp -s "$(CARGO_TARGET_DIR)/release/actwise" $(ACTWISE) || \
		install "$(CARGO_TARGET_DIR)/release/actwise" $(ACTWISE)

site: setup target/wasm/cpu.js target/wasm/webgpu.js $(GENERATOR)
	node www/build.js
	node www/pack.js $(PAGE)

# The page inside the program, for an install that has no Node.js. It is committed.
prebuilt: site
	node www/pack.js prebuilt

package: build
	scripts/package.sh $(ACTWISE) $(PAGE)

# The adapter, joined to its base checkpoint.
$(GENERATOR): models/smollm.adapter.safetensors | native
	@rm -f $@
	@$(ACTWISE) export smollm --device cpu --out $@ || echo "The default generator could not be" \
		"made, so the site gets the papers' generator. Build again with a network." >&2

target/wasm/%.js: $(WASM_SOURCES) | setup
	scripts/wasm.sh build $*

setup:
	@scripts/setup.sh site

setup-test:
	@scripts/setup.sh test

test: setup-test build lint
	@test -f $(GENERATOR) || echo "With no network, the tests on the base checkpoints are left out." >&2
	cargo test --release --locked --workspace -- $$(test -f $(GENERATOR) && echo --include-ignored)
	node --test --test-concurrency=1 tests/browser/*.test.js

lint: setup target/wasm/cpu.js
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	scripts/wasm.sh lint cpu
	scripts/wasm.sh lint webgpu
	npx biome ci --error-on-warnings
	npx tsc --project www
	node www/pack.js check

fuzz: native
	scripts/fuzz.sh $(FUZZ_SECONDS) $(TARGETS)

bench: setup-test build
	node tests/browser/bench.js

bench-browser: setup-test build
	@scripts/setup.sh browser-peers
	$(PYTHON) tests/peers/browser.py "$(ACTWISE_BUILD)/peers/models" $(CORPUS)
	node tests/browser/race/main.js "$(ACTWISE_BUILD)/peers" $(CASES)
	$(if $(CASES),,$(PYTHON) tests/peers/tag.py $(ACTWISE) $(CORPUS))

bench-bulk: native
	node tests/browser/bulk.js $(MODELS)

bench-train: native
	@scripts/setup.sh peers
	$(PYTHON) tests/peers/train.py $(ACTWISE) $(CORPUS) $(DEVICE)

# Retrains the shipped models, and remakes the papers' tables. Each carries on where it stopped.
models reproduce: native
	ACTWISE="$(ACTWISE)" DATA="$(DATA)" SWDA="$(SWDA)" VECTORS="$(VECTORS)" scripts/$@.sh $(MODELS)
