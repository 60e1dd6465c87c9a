#!/usr/bin/env bash
# The main job on real text, Italian to German: 45 minutes. Run it while nothing else does.
#
# Usage: bench/real_job.sh [DATA]
# DATA has mono/LANG.txt.gz, mono/LANG.source.gz (each line's origin) and bitext/tatoeba/.
set -euo pipefail
source "$(dirname "$0")/setup.sh" "${1:-}"

work=$(mktemp -d)
echo "Working in $work" >&2

"$BLOCKS" init "$work/in-steps"
cd "$work/in-steps"
for language in it de; do
  everyday_text "$language" > "data/mono.$language.txt"
  time "$BLOCKS" pretrain "$language" --data "$tatoeba" --size tiny --max-time 10m --json
done
"$BLOCKS" publish it-encoder
"$BLOCKS" publish de-decoder
for init in enc2dec rnd2rnd; do
  time "$BLOCKS" compose --src it --tgt de --il ffn512 --init "$init" --data "$tatoeba" --max-time 5m --json
done

"$BLOCKS" init "$work/one-command"
cd "$work/one-command"
rm manifests/*.toml
time "$BLOCKS" compose --src it --tgt de --train "$tatoeba"/train.it-de.{it,de}.gz \
  --test "$tatoeba"/test.it-de.{it,de}.gz \
  --mono it "$data/mono/it.txt.gz" --mono de "$data/mono/de.txt.gz" --max-time 15m --json
