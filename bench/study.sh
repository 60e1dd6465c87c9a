#!/usr/bin/env bash
# The study in docs/study.md: about two hours on two cores. Run it again to resume.
#
# Usage: bench/study.sh WORKSPACE [DATA]
# DATA has mono/LANG.txt.gz, mono/LANG.source.gz (each line's origin) and bitext/tatoeba/.
set -euo pipefail
workspace=$1
source "$(dirname "$0")/setup.sh" "${2:-}"

"$BLOCKS" init "$workspace"
cd "$workspace"
for language in en de it ro; do
  everyday_text "$language" > "data/mono.$language.txt"
done
cp -f "$tatoeba"/*.{it-de,ro-en,de-ro}.* data/
"$BLOCKS" sweep study --jobs 2
"$BLOCKS" report study
