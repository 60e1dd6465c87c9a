#!/usr/bin/env python3
"""Times the preparing of large text, beside Python's `tokenizers` on the same cores.

The text is a real file, repeated with a word of each line swapped for a random one of the text,
so that lines stay distinct. Build first with `cargo build --release`. It needs Linux's /proc.
"""

import argparse
import gzip
import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The peer is given the finished vocabulary, and neither cleans the text nor keeps the tokens.
PEER = """
import itertools, sys, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])
is_new = hasattr(tokenizer, "compile")
encode = tokenizer.compile().encode_batch if is_new else tokenizer.encode_batch_fast
with open(sys.argv[2], encoding="utf-8") as file:
    while lines := [line[:-1] for line in itertools.islice(file, 20_000)]:
        encode(lines)
"""


def write_varied(sources: list[Path], outputs: list[Path], megabytes: int) -> None:
    """Writes files that stay aligned, and come to this size together."""
    texts = [gzip.decompress(path.read_bytes()).decode().split("\n")[:-1] for path in sources]
    words = [" ".join(text).split() for text in texts]
    chance, size = random.Random(0), 0
    files = [path.open("wb") for path in outputs]
    for lines in itertools.cycle(zip(*texts, strict=True)):
        for line, vocabulary, file in zip(lines, words, files, strict=True):
            varied = line.split()
            varied[chance.randrange(len(varied))] = chance.choice(vocabulary)
            # One line in twenty also has a word that is new, as names and numbers are.
            varied.append(chance.choice(vocabulary) if chance.random() > 0.05 else f"n{size:x}")
            size += file.write(f"{' '.join(varied)}\n".encode())
        if size >= megabytes * 1_000_000:
            break
    for file in files:
        file.close()


def measure(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Returns the seconds, and the most private memory in megabytes."""
    started, most = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            if "RssAnon:" in status:
                most = max(most, int(status[status.index("RssAnon:") + 1]))
            time.sleep(0.01)
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, most * 1.024e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=Path, default=ROOT / "target/release/blocks")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--peer", nargs="*", default=[sys.executable], help="Pythons to run it in")
    args = parser.parse_args()
    blocks, budget = args.blocks.resolve(), ["--max-steps", "1", "--force"]
    pairs = [args.data / f"bitext/tatoeba/train.de-en.{side}.gz" for side in ("de", "en")]
    pretrain: list[str | Path] = [blocks, "pretrain", "it", "--text", "it.txt", *budget]
    compose: list[str | Path] = [blocks, "compose", "--src", "de", "--tgt", "en", "--beam", "1"]
    tokenizer = "blocks/it-encoder/tokenizer.json"
    commands = {
        "`pretrain`": pretrain,
        "`pretrain` again": pretrain,
        **{f"peer in {python}": [python, "-c", PEER, tokenizer, "it.txt"] for python in args.peer},
        "`compose`": [*compose, "--train", "a.de", "a.en", *budget],
    }
    print("| Text | Command | Seconds | Private memory |\n|---|---|---|---|")
    for megabytes in args.megabytes:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            subprocess.run([blocks, "init", folder], check=True, capture_output=True)
            write_varied([args.data / "mono/it.txt.gz"], [folder / "it.txt"], megabytes)
            write_varied(pairs, [folder / "a.de", folder / "a.en"], megabytes)
            for label, command in commands.items():
                seconds, memory = measure(command, folder)
                print(f"| {megabytes} MB | {label} | {seconds:.1f} | {memory:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
