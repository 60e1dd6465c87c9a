#!/usr/bin/env bash
# Fuzzes a parser. Needs `cargo install cargo-fuzz`.
#
#   scripts/fuzz.sh corpus|rules|dictionary|block|tokenizer SECONDS SEED...
#
# A SEED is a sample file, or up to three with commas between them. Of a large one, the start is taken.
set -euo pipefail
export PARSER=$1
seconds=$2
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=${CARGO_TARGET_DIR:-$root/target}/fuzz
mkdir -p "$work/$PARSER"

for seed in "${@:3}"; do
  IFS=, read -ra files <<<"$seed"
  separator=${#files[@]}
  for file in "${files[@]}"; do
    printf '%s%s\n' "$separator" "${file##*/}"
    head -c 5000 "$file"
    separator=$'\x1c'
  done >"$(mktemp "$work/$PARSER/seed.XXXXXX")"
done

cd "$root"
cargo fuzz run --fuzz-dir crates/fuzz --target-dir "$work" --sanitizer none --features fuzz parsers "$work/$PARSER" -- \
  -max_total_time="$seconds" -max_len=16384 -timeout=5 -artifact_prefix="$work/"
