#!/usr/bin/env bash
# Tests the CUDA backend on an emulated GPU, in bf16 and in f32. Needs nvcc and g++, but no GPU.
#
#   scripts/check-cuda.sh               run the kernels' and the model's tests, and the main job in bf16
#   scripts/check-cuda.sh COMMAND...    run a command under the emulator instead
#
# EMULATED_COMPUTE_CAP is the GPU that a command sees: 90 (bf16) unless set; 75 gives f32.
# With FEATURES=cuda,mpi the same build also runs the tests under mpirun.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
kernels=$root/crates/kernels
emulator=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}/emulator")

build_emulator() {
  local library=$emulator/libcuda.so
  if [[ -f $library && -z $(find "$kernels/cuda" "$kernels/emulator" "${BASH_SOURCE[0]}" -newer "$library") ]]; then
    return
  fi
  mkdir -p "$emulator"
  local flags=(-std=c++17 -march=native -fPIC -fvisibility=hidden -Wall -Werror -Wno-unknown-pragmas)
  # A GPU faults on a misaligned vector load, and the sanitiser makes the host do the same.
  g++ "${flags[@]}" -O2 -fno-strict-aliasing -fsanitize=alignment,bounds -fno-sanitize-recover=all \
    -I "$kernels/emulator" -c "$kernels/emulator/kernels.cpp" -o "$emulator/kernels.o"
  # Fibers change stacks behind the back of control-flow protection.
  g++ "${flags[@]}" -O3 -fcf-protection=none -shared -pthread -Wl,-z,nodelete \
    "$kernels"/emulator/{threads,driver,graph,cublas,nccl}.cpp "$emulator/kernels.o" -lubsan -o "$library.new"
  ln -sf libcuda.so "$emulator/libcublasLt.so"
  ln -sf libcuda.so "$emulator/libnccl.so.2"
  mv "$library.new" "$library"
}

build_emulator
export LD_LIBRARY_PATH=$emulator${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
if (($#)); then
  exec "$@"
fi

cd "$root"
run_tests() {
  cargo test --release --locked ${CARGO_CONFIG:+--config "$CARGO_CONFIG"} --features "${FEATURES:-cuda}" "$@"
}
# Built together, so that every core has work.
run_tests --test kernels --test cuda --test model --test cli --no-run
for capability in 75 90; do
  echo "Emulating compute capability $capability"
  export EMULATED_COMPUTE_CAP=$capability
  run_tests --test kernels --test cuda -- --include-ignored
  run_tests --test model -- --ignored
done
run_tests --test cli -- --ignored
