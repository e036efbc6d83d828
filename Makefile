# Builds and tools live outside the checkout, so a second clone or a clean one starts warm.
ACTWISE_BUILD ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/actwise
CARGO_TARGET_DIR ?= $(ACTWISE_BUILD)/target
export ACTWISE_BUILD CARGO_TARGET_DIR

PORT ?= 8080
DATA ?= dailydialog
ACTWISE := target/release/actwise
WASM_SOURCES := Cargo.toml Cargo.lock .cargo/config.toml scripts/wasm.sh \
	$(shell find model-core/src model-core/Cargo.toml web -type f)

.PHONY: demo build native site test lint bench models setup setup-test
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

site: setup target/wasm/cpu.js target/wasm/webgpu.js
	node www/build.js

target/wasm/%.js: $(WASM_SOURCES) | setup
	scripts/wasm.sh build $*

setup:
	@scripts/setup.sh site

setup-test:
	@scripts/setup.sh test

test: setup-test build lint
	cargo test --release --locked --workspace
	node --test --test-concurrency=1 tests/browser/*.test.js

lint: setup target/wasm/cpu.js
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	scripts/wasm.sh lint cpu
	scripts/wasm.sh lint webgpu
	npx biome ci --error-on-warnings
	npx tsc --project www

bench: setup-test build
	node tests/browser/bench.js

# Retrains the shipped models, carrying on where it stopped. The judge comes first, because the
# other two are measured with it.
models: native
	for name in judge cmb ncm; do \
		$(ACTWISE) train $$name --data "$(DATA)" \
			$$(test -f runs/$$name/checkpoint.safetensors && echo --resume) && \
		$(ACTWISE) export runs/$$name --data "$(DATA)" --tagger models/judge.safetensors \
			--out models/$$name.safetensors --force || exit 1; \
	done
