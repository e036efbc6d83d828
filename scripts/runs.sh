# shellcheck shell=bash
# Steps shared by models.sh and reproduce.sh, which make gives ACTWISE, DATA and SWDA.

# train NAME CORPUS RECIPE [FLAGS]: trains into runs/NAME, carrying on if it has begun.
train() {
  local out=runs/$1 corpus=$2 resume=
  shift 2
  if [ -f "$out/checkpoint.safetensors" ]; then resume=--resume; fi
  "$ACTWISE" train "$@" --data "$corpus" --out "$out" $resume >/dev/null
}
