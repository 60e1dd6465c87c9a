#!/usr/bin/env bash
# Packs all that bench/gpu.py needs into dist/gpu, for a machine that has a GPU and PyTorch.
#
# Usage: bench/gpu_pack.sh [DATA [PEER]]
# Needs nvcc, and sacremoses from requirements-dev.txt. CUDA_COMPUTE_CAP shortens the build.
set -euo pipefail
features=cuda source "$(dirname "$0")/setup.sh" "${1:-}"

pack=$root/dist/gpu
mkdir -p "$pack/data"
xz -1 --threads=0 --stdout "$BLOCKS" > "$pack/blocks.xz"
cp -f "$root/bench/"{gpu,gpu_generate}.py "${2:-$root/../shared/peers/torch_peer.py}" "$pack"
mkdir -p "$pack"/data/{tatoeba,europarl,multi30k}
cp -f "$tatoeba"/*.{it-de,ro-en}.* "$pack/data/tatoeba"
cp -f "$data"/bitext/europarl/*.it-de.* "$pack/data/europarl"
cp -f "$data"/mono/{it,de,ro,en}.txt.gz "$pack/data"

# Multi30k's published scores are on text that Moses has normalised and tokenised, in lower case.
for file in "$data"/bitext/multi30k/*.gz; do
  name=$(basename "$file" .gz)
  [[ -s $pack/data/multi30k/$name ]] || gzip -dc "$file" |
    python3 -c 'import sys; sys.stdout.writelines(map(str.lower, sys.stdin))' |
    sacremoses --quiet --language "${name##*.}" normalize tokenize --xml-escape > "$pack/data/multi30k/$name"
done
echo "On the GPU's machine, run: python3 gpu/gpu.py" >&2
