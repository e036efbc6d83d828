#!/usr/bin/env bash
# Builds one of the two wasm engines into target/wasm, or lints it.
# Usage, through make: scripts/wasm.sh build|lint cpu|webgpu
set -euo pipefail

target=wasm32-unknown-unknown
if [ ! -d "$(rustc --print target-libdir --target $target)" ]; then
  # The toolchain that setup.sh falls back on.
  PATH="$ACTWISE_BUILD/wasm-toolchain/bin:$PATH"
fi

link=(--)
flags=(--release --locked --package web --target $target)
case $2 in
  cpu)
    flags+=(--config web/small.toml)
    # The kernels need the whole program optimised for speed, but not the inlining that comes with that.
    link+=(-C llvm-args=-inline-threshold=0)
    # This engine is committed in www/prebuilt, and its messages would name the builder's folders.
    for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
      flags+=(--config "target.$target.rustflags=['--remap-path-prefix=$sources=crates']")
    done
    ;;
  webgpu) flags+=(--features webgpu) ;;
esac

if [ "$1" = lint ]; then
  cargo clippy "${flags[@]}" -- -D warnings
else
  cargo rustc "${flags[@]}" "${link[@]}"
  "$ACTWISE_BUILD/tools/bin/wasm-bindgen" "$CARGO_TARGET_DIR/$target/release/web.wasm" \
    --target web --out-dir target/wasm --out-name "$2" --omit-default-module-path \
    --remove-name-section --remove-producers-section
fi
