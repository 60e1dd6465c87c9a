#!/usr/bin/env python3
"""Training speed and peak memory of blocks against the PyTorch trainer, on the CPU.

Both train from random weights on the same pairs, with Adam, dropout 0.1 and 4,096 tokens a batch.
They run in turn, and the table gives medians. Run it while nothing else does.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
STEPS = {"tiny": 40, "small": 14, "base": 4}


class Measure(NamedTuple):
    tokens_per_s: float
    megabytes: float


def measure(command: list[str | Path], folder: str) -> Measure:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        log.seek(0)
        if status != 0:
            sys.exit(f"{command[0]} failed:\n{log.read()}")
        bytes_a_unit = 1 if sys.platform == "darwin" else 1024
        speed = json.load(output)["target_tokens_per_s"]
        return Measure(speed, usage.ru_maxrss * bytes_a_unit / 2**20)


def median(runs: tuple[Measure, ...]) -> Measure:
    return Measure(*(statistics.median(values) for values in zip(*runs, strict=True)))


def parse_args() -> argparse.Namespace:
    shared = ROOT.parent / "shared"
    tatoeba = [shared / f"data/bitext/tatoeba/train.it-de.{side}.gz" for side in ("it", "de")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=shared / "peers/torch_peer.py")
    parser.add_argument("--train", type=Path, nargs=2, default=tatoeba, metavar=("SRC", "TGT"))
    parser.add_argument("--sizes", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--blocks", type=Path, help="a binary to use instead of building one")
    return parser.parse_args()


def build() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/blocks"


def main() -> None:
    args = parse_args()
    blocks = args.blocks.resolve() if args.blocks else build()
    train = ["--train", *(path.resolve() for path in args.train)]
    shared_flags = [*train, "--dropout", "0.1", "--batch-tokens", "4096", "--device", "cpu"]
    print("| Size | blocks, tokens/s | PyTorch | Ratio | blocks, peak MB | PyTorch | Ratio |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([blocks, "init", folder], check=True, capture_output=True)
        for size in args.sizes:
            steps = str(STEPS[size])
            ours = [blocks, "compose", "--src", "xa", "--tgt", "xb", "--init", "rnd2rnd"]
            ours += ["--size", size, "--max-steps", steps, "--optimizer", "adam"]
            ours += ["--beam", "1", "--force", "--json", *shared_flags]
            peer = [sys.executable, args.peer.resolve(), "--shape", size, "--steps", steps]
            peer += shared_flags
            runs = [(measure(ours, folder), measure(peer, folder)) for _ in range(args.runs)]
            us, them = (median(side) for side in zip(*runs, strict=True))
            cells = [f"{a:,.0f} | {b:,.0f} | {a / b:.2f}" for a, b in zip(us, them, strict=True)]
            print(f"| {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
