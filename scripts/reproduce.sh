#!/usr/bin/env bash
# Remakes the tables in docs/papers.md: models in runs/, reports and tables in reports/.
# Usage: make reproduce [DATA=PATH] [SWDA=PATH] [VECTORS=FILE]
set -euo pipefail
source scripts/runs.sh

# report NAME CORPUS MODEL [FLAGS]: measures on the test split, unless that is done.
report() {
  [ -f "reports/$1.json" ] || "$ACTWISE" eval "${@:3}" --data "$2" --report "reports/$1"
}

# table NAME REPORT… [FLAGS]: each report's gains over the first.
table() {
  "$ACTWISE" compare "${@:2}" | tee "reports/$1.txt"
}

vectors=()
if [ -n "$VECTORS" ]; then
  vectors=(--vectors "$VECTORS")
else
  echo "With no VECTORS=FILE, the three embedding measures are left out." >&2
fi

# Other runs start from these three, or are measured by them, as they ship: in 16 bits.
for name in judge cmb ncm; do
  train $name "$DATA" $name
  "$ACTWISE" export runs/$name --out runs/$name.safetensors --force >/dev/null
done
judge=(--judge runs/judge.safetensors)
from=(--from runs/ncm.safetensors)
report judge "$DATA" runs/judge.safetensors

# Kawano et al.
train adversarial-implicit "$DATA" adversarial-implicit "${from[@]}"
train adversarial-explicit "$DATA" adversarial-explicit "${from[@]}"
train adversarial-explicit-diverse "$DATA" adversarial-explicit --preset diverse "${from[@]}"
for run in ncm.safetensors adversarial-{implicit,explicit,explicit-diverse}; do
  report "${run%.*}" "$DATA" "runs/$run" "${judge[@]}" ${vectors[@]+"${vectors[@]}"}
done
table replies reports/{ncm,adversarial-{implicit,explicit,explicit-diverse}}.json

train judge-emotions "$DATA" judge --preset emotions
train ncm-emotion "$DATA" ncm-emotion "${from[@]}"
report judge-emotions "$DATA" runs/judge-emotions
emotions=(runs/ncm-emotion "${judge[@]}" --emotion-judge runs/judge-emotions --items 500)
report ncm-emotion "$DATA" "${emotions[@]}"
report ncm-emotion-guided "$DATA" "${emotions[@]}" --decode greedy --guidance 2

# Miyagi and Endo.
for name in tanaka ulayer clayer; do
  train $name "$DATA" $name
  report $name "$DATA" runs/$name "${judge[@]}"
done
report cmb "$DATA" runs/cmb.safetensors "${judge[@]}"
table next-act reports/{tanaka,ulayer,clayer,cmb}.json

train minilm-swda "$SWDA" minilm --preset swda
train minilm-swda9 "$SWDA" minilm-swda9
for name in minilm-swda minilm-swda9; do
  "$ACTWISE" export runs/$name --out runs/$name.safetensors --force >/dev/null
  report $name "$SWDA" runs/$name.safetensors
done
for name in tanaka ulayer clayer cmb; do
  train $name-swda9 "$SWDA" $name --preset swda9
  report $name-swda9 "$SWDA" runs/$name-swda9 --tagger runs/minilm-swda9.safetensors
done
table next-act-swda9 reports/{tanaka,ulayer,clayer,cmb,minilm}-swda9.json

costs=()
for preset in focal weights{50,75,100} adjusted{25,50,75,100}; do
  train "cost-sensitive-$preset" "$SWDA" cost-sensitive --preset "$preset"
  report "cost-sensitive-$preset" "$SWDA" "runs/cost-sensitive-$preset"
  costs+=("reports/cost-sensitive-$preset.json")
done
table costs reports/cmb-swda9.json "${costs[@]}" \
  --task "next act, gold acts, next speaker known" --plot reports/costs.svg
