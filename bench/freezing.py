#!/usr/bin/env python3
"""Fine-tuning speed and peak memory with each part frozen, on the CPU.

The blocks are untrained, and the dev set is one pair, so that search adds nothing to the peak. The
choices run in turn, and the table gives medians. Run it while nothing else does.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from train_speed import ROOT, STEPS, build, measure, median

PARTS = ["nothing", "embeddings", "encoder", "decoder", "all-but-cross"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/bitext/tatoeba")
    parser.add_argument("--size", choices=STEPS, default="small")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--blocks", type=Path, help="a binary to use instead of building one")
    args = parser.parse_args()
    blocks = args.blocks.resolve() if args.blocks else build()
    pairs = [args.data.resolve() / f"train.it-de.{side}.gz" for side in ("it", "de")]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([blocks, "init", folder], check=True, capture_output=True)
        compose = [blocks, "compose", "--src", "it", "--tgt", "de", "--train", *pairs]
        (Path(folder) / "dev.tsv").write_text("Una frase breve.\tEin kurzer Satz.\n")
        compose += ["--optimizer", "adam", "--batch-tokens", "4096", "--device", "cpu"]
        compose += ["--dev", "dev.tsv", "--beam", "1", "--force", "--json"]
        measure([*compose, "--size", args.size, "--max-steps", "0"], folder)
        compose += ["--max-steps", str(STEPS[args.size])]
        flags = [[], *(["--freeze", part] for part in PARTS[1:])]
        rounds = [[measure([*compose, *it], folder) for it in flags] for _ in range(args.runs)]
    medians = [median(runs) for runs in zip(*rounds, strict=True)]
    print("| Frozen | Tokens/s | Ratio | Peak MB | Ratio |\n|---|---|---|---|---|")
    for part, found in zip(PARTS, medians, strict=True):
        cells = [f"{a:,.0f} | {a / b:.2f}" for a, b in zip(found, medians[0], strict=True)]
        print(f"| {part} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
