#!/usr/bin/env bash
# The study in docs/dictionary-study.md: under two hours on two cores. Run it again to resume.
#
# Usage: bench/dictionary_study.sh WORKSPACE [DATA]
# DATA has mono/LANG.txt.gz, mono/LANG.source.gz (each line's origin), bitext/tatoeba/ and dict/.
set -euo pipefail
workspace=$1
source "$(dirname "$0")/setup.sh" "${2:-}"

"$BLOCKS" init "$workspace"
cd "$workspace"
ln -sfn "$data/dict" dict
cp -f "$tatoeba"/*.{it-de,ro-en,zh-en}.* data/
for pair in it-de ro-en; do
  sides=("${pair%-*}" "${pair#*-}")
  for language in "${sides[@]}"; do
    everyday_text "$language" > "data/mono.$language.txt"
  done
  python3 "$root/bench/unpair.py" "data/train.$pair.${sides[0]}.gz" "data/train.$pair.${sides[1]}.gz" \
    "data/mono.${sides[0]}.txt" "data/mono.${sides[1]}.txt"
done
for sweep in bridge bdlm; do
  "$BLOCKS" sweep "$sweep" --jobs 2
  "$BLOCKS" report "$sweep"
done

# With no bitext: a folder that has only the dev and test sets.
mkdir -p scored && cp -f data/{dev,test}.* scored/
for pair in it-de ro-en; do
  sides=("${pair%-*}" "${pair#*-}")
  "$BLOCKS" compose --src "${sides[0]}" --tgt "${sides[1]}" --data scored --name "$pair-rough" --force --max-steps 800 \
    --dict "dict/muse/$pair.txt.gz" --dict "dict/muse/${sides[1]}-${sides[0]}.txt.gz"
done
