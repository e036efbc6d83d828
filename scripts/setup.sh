#!/usr/bin/env bash
# Installs what a job needs and the machine lacks, saying so each time. Safe to repeat.
# Usage, through make: scripts/setup.sh native|site|test|peers|browser-peers
set -euo pipefail

say() { echo "setup: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }

# Cargo judges this workspace's crates by file times, which mean nothing between two checkouts.
claim_build_cache() {
  local owner="$CARGO_TARGET_DIR/checkout"
  if [ "$(cat "$owner" 2>/dev/null)" != "$PWD" ]; then
    cargo clean --quiet --locked --release --workspace
    cargo clean --quiet --locked --release --workspace --target wasm32-unknown-unknown
    mkdir -p "$CARGO_TARGET_DIR"
    echo "$PWD" >"$owner"
  fi
}

wasm_target() {
  local target=wasm32-unknown-unknown toolchain="$ACTWISE_BUILD/wasm-toolchain"
  [ -d "$(rustc --print target-libdir --target $target)" ] && return
  [ -d "$toolchain/lib/rustlib/$target" ] && return
  say "installing Rust's $target target with rustup"
  # rustup hangs when it cannot reach its server, and macOS has no timeout(1).
  has rustup && perl -e 'alarm 180; exec @ARGV' rustup target add $target && return
  has micromamba || fail "could not add the $target target; add it to your Rust toolchain and try again"
  say "rustup could not; installing a Rust toolchain with that target from conda-forge into $toolchain"
  micromamba create -y -q -p "$toolchain" -c conda-forge rust=1.100 rust-std-$target=1.100
}

wasm_bindgen() {
  local version
  version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p;}' Cargo.lock)
  [ "$("$ACTWISE_BUILD/tools/bin/wasm-bindgen" --version 2>/dev/null)" = "wasm-bindgen $version" ] && return
  say "building wasm-bindgen $version into $ACTWISE_BUILD/tools"
  # Unoptimised, it builds minutes sooner and runs seconds longer.
  cargo install wasm-bindgen-cli --version "$version" --locked --debug --force --bin wasm-bindgen \
    --root "$ACTWISE_BUILD/tools" --target-dir "$ACTWISE_BUILD/tools/target"
  rm -rf "$ACTWISE_BUILD/tools/target"
}

node_packages() {
  cmp -s package-lock.json node_modules/.installed-from && return
  say "installing the npm packages in package-lock.json into node_modules"
  npm ci --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/.installed-from
}

# Fails where there is no apt-get, or no way to run it as root.
debian_packages() {
  local root=()
  has apt-get || return 1
  [ "$(id -u)" = 0 ] || { has sudo && root=(sudo); } || return 1
  say "installing system packages with apt-get: $*"
  "${root[@]}" apt-get update -qq && "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
}

linters() {
  cargo fmt --version &>/dev/null && cargo clippy --version &>/dev/null && return
  say "installing rustfmt and clippy with rustup"
  rustup component add rustfmt clippy
}

# Takes the browser's name, and its package's. Ubuntu's packages are only pointers to snaps.
debian_browser() {
  node tests/browser/browsers.js "$1" || { grep -qsx 'ID=debian' /etc/os-release && debian_packages "$2"; }
}

browsers() {
  if ! debian_browser chromium chromium; then
    say "downloading Playwright's Chromium (set CHROMIUM to use another)"
    npx playwright-core install --no-shell $(has apt-get && echo --with-deps) chromium
  fi
  debian_browser firefox firefox-esr || fail "the tests need Firefox; install it, or set FIREFOX to its program"
}

# macOS and Windows always have a wgpu adapter.
vulkan_adapter() {
  [ "$(uname)" = Linux ] || return 0
  compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null && return
  debian_packages mesa-vulkan-drivers libvulkan1 ||
    say "no software Vulkan driver (Mesa's lavapipe) was found; without a GPU, the wgpu tests will fail"
}

python_peers() {
  local python="$ACTWISE_BUILD/python/bin/python"
  "$python" -c 'import torch, transformers, peft' 2>/dev/null && return
  say "installing PyTorch, transformers and peft into $ACTWISE_BUILD/python"
  python3 -m venv --system-site-packages "$ACTWISE_BUILD/python"
  "$python" -m pip install -q torch transformers peft
}

browser_peers() {
  local python="$ACTWISE_BUILD/python/bin/python" folder="$ACTWISE_BUILD/peers"
  local packages="@huggingface/transformers@4.4.0 @wllama/wllama@3.13.0"
  if ! "$python" -c 'import gguf, onnx, onnx_ir, onnxruntime_genai' 2>/dev/null; then
    say "installing the peers' model converters into $ACTWISE_BUILD/python"
    "$python" -m pip install -q gguf onnx onnx_ir onnxruntime onnxruntime-genai
  fi
  [ "$(cat "$folder/installed" 2>/dev/null)" = "$packages" ] && return
  say "installing $packages into $folder"
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund $packages >&2
  echo "$packages" >"$folder/installed"
}

has cargo || fail "Rust 1.100 or later is needed: https://rustup.rs"
claim_build_cache
case $1 in
  native) ;;
  peers) python_peers ;;
  browser-peers) python_peers && browser_peers ;;
  site | test)
    has npm || fail "Node.js 26 or later is needed: https://nodejs.org"
    wasm_target
    wasm_bindgen
    node_packages
    if [ "$1" = test ]; then
      linters
      browsers
      vulkan_adapter
    fi
    ;;
  *) fail "unknown job $1" ;;
esac
