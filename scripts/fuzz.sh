#!/usr/bin/env bash
# Runs libFuzzer on each target, or on those that are named, for so many seconds each.
# Usage: make fuzz [FUZZ_SECONDS=N] [TARGETS="NAME…"]
set -euo pipefail

# Cargo calls this script again as the compiler of this workspace's crates, so that only they are
# built to report their coverage.
if [ -n "${RUSTC_WORKSPACE_WRAPPER:-}" ]; then
  exec "$@" --cfg fuzzing -C overflow-checks=on -C passes=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}
fi

RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/fuzz.sh cargo build --release --locked --package actwise-fuzz --bin fuzz
seconds=$1
shift
for target in ${*:-json table transcript bars workbook words model-file quantised}; do
  folder=$ACTWISE_BUILD/fuzz/$target
  mkdir -p "$folder"
  FUZZ_TARGET=$target FUZZ_SEEDS=$folder "$CARGO_TARGET_DIR/release/fuzz" "$folder" \
    -max_total_time="$seconds" -timeout=10 -artifact_prefix="$folder-" -verbosity=0 -print_funcs=0 -print_final_stats=1
done
