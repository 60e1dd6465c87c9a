#!/usr/bin/env python3
"""Times the loading of generated dictionaries of 1.5 million entries, as TSV and as ECDICT.

Build first with `cargo build --release --workspace --example load`. It needs GNU time.
"""

import argparse
import csv
import random
import statistics
import string
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]
HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 5000)]
ECDICT_HEADER = "word,phonetic,definition,translation,pos,collins,oxford,tag,bnc,frq,exchange"
SENTENCES = 20_000


class Words:
    """Random words, which hardly ever repeat."""

    def __init__(self) -> None:
        self.random = random.Random(0)

    def english(self, most: int) -> str:
        lengths = [self.random.randint(3, 10) for _ in range(self.random.randint(1, most))]
        return " ".join("".join(self.random.choices(string.ascii_lowercase, k=k)) for k in lengths)

    def chinese(self) -> str:
        return "".join(self.random.choices(HAN, k=self.random.randint(2, 6)))


def write_tsv(path: Path, entries: int, words: Words) -> None:
    with path.open("w", encoding="utf-8") as file:
        for _ in range(entries):
            file.write(f"{words.chinese()}\t{words.english(3)}\n")


def write_ecdict(path: Path, entries: int, words: Words) -> None:
    """Three translations an entry on average; one entry in five has a definition and forms."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow([*ECDICT_HEADER.split(","), "detail", "audio"])
        for number in range(entries):
            word = words.english(2)
            translation = "n. " + ", ".join(words.chinese() for _ in range(1 + number % 4))
            if number % 2:
                translation += f"\\n[网络] {words.chinese()}"
            is_full = number % 5 == 0
            definition = f"n. {words.english(20)}" if is_full else ""
            forms = f"s:{word}s/p:{word}ed" if is_full else ""
            table.writerow([word, word, definition, translation, *[""] * 4, 0, 0, forms, "", ""])


def measure(command: list[str], entries: int) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    timed = ["/usr/bin/time", "-f", "%e %U %S %M", *command]
    done = subprocess.run(timed, capture_output=True, text=True, check=False)
    if done.returncode or f" {entries} entries" not in done.stdout:
        raise SystemExit(done.stdout + done.stderr)
    wall, user, system, kibibytes = map(float, done.stderr.split())
    return wall, user + system, kibibytes * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/examples/load")
    parser.add_argument("--entries", type=int, default=1_500_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    writers: dict[str, Callable[[Path, int, Words], None]] = {
        "TSV": write_tsv,
        "ECDICT": write_ecdict,
    }
    print("| Format | File, MB | Wall, s | CPU, s | Peak, MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        words, text, path = Words(), Path(folder, "text"), Path(folder, "dictionary")
        # The TSV has no header, so its direction is looked for in this text.
        text.write_text("".join(f"{words.english(20)}\n" for _ in range(SENTENCES)))
        for name, write in writers.items():
            write(path, arguments.entries, words)
            command = [str(arguments.binary), "zh", f"en={text}", str(path)]
            rounds = [measure(command, arguments.entries) for _ in range(arguments.rounds)]
            wall, cpu, peak = map(statistics.median, zip(*rounds, strict=True))
            size = path.stat().st_size / 1e6
            print(f"| {name} | {size:.0f} | {wall:.2f} | {cpu:.2f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
