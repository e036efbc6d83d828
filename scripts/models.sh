#!/usr/bin/env bash
# Retrains the shipped models, or those that are named. Each comes after those that it needs.
# Usage: make models [MODELS="NAME…"]
set -euo pipefail
source scripts/runs.sh

# ship RUN FILE CORPUS [FLAGS]
ship() {
  "$ACTWISE" export "runs/$1" --out "models/$2.safetensors" --data "$3" "${@:4}" --force
}

judge=(--judge models/judge.safetensors)
for name in ${*:-judge cmb ncm adversarial minilm smollm swda}; do
  case $name in
    judge | cmb | ncm)
      train "$name" "$DATA" "$name"
      ship "$name" "$name" "$DATA" "${judge[@]}"
      ;;
    adversarial)
      train adversarial-explicit-diverse "$DATA" adversarial-explicit --preset diverse --from models/ncm.safetensors
      ship adversarial-explicit-diverse adversarial "$DATA" "${judge[@]}"
      ;;
    minilm)
      train minilm "$DATA" minilm
      ship minilm minilm "$DATA"
      ;;
    smollm)
      train smollm "$DATA" smollm
      train smollm-polish "$DATA" smollm-polish
      ship smollm-polish smollm.adapter "$DATA" "${judge[@]}" --adapter --items 1000 --every-act 250 \
        --reranker models/minilm.safetensors
      ;;
    swda)
      train minilm-swda "$SWDA" minilm --preset swda
      ship minilm-swda swda "$SWDA"
      ;;
    *) echo "no shipped model is called $name" >&2 && exit 1 ;;
  esac
done
