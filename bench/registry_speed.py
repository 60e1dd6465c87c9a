#!/usr/bin/env python3
"""Times the registry: a 500 MB block against copying and hashing it, and 1,000 versions.

Run it while nothing else does. It downloads roberta-base, and needs openssl and GNU time.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]
Measure = tuple[float, float]


class Bench:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder

    def run(self, script: str) -> str:
        """In a script, `$0` is the binary."""
        command = ["sh", "-ec", script, str(self.binary)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{script}\n{done.stderr}")
        return done.stdout

    def measure(self, script: str) -> Measure:
        """Seconds, and the peak megabytes of its last command."""
        *before, last = script.split("; ")
        started = time.perf_counter()
        self.run("; ".join([*before, f"/usr/bin/time -o peak -f %M {last}"]))
        return time.perf_counter() - started, int((self.folder / "peak").read_text()) / 1000

    def medians(
        self, scripts: dict[str, str], rounds: int, reset: Callable[[], object] = lambda: None
    ) -> dict[str, Measure]:
        runs: dict[str, list[Measure]] = {name: [] for name in scripts}
        for _ in range(rounds):
            for name, script in scripts.items():
                reset()
                runs[name].append(self.measure(script))
        return {
            name: (statistics.median(run[0] for run in all), max(run[1] for run in all))
            for name, all in runs.items()
        }


def large_block(bench: Bench) -> None:
    bench.run('"$0" pull hf:FacebookAI/roberta-base --registry pulled')
    # A stored block, put back together as a folder.
    folder = bench.folder / "large"
    folder.mkdir()
    stored = sorted((bench.folder / "pulled/files").iterdir(), key=lambda it: it.stat().st_size)
    for path, name in zip(
        stored, ["block.toml", "tokenizer.json", "model.safetensors"], strict=True
    ):
        shutil.copy(path, folder / name)

    copy, digest = "cp -r large copy", "openssl dgst -sha256 copy/*"
    scripts = {
        "cp, openssl": f"{copy}; {digest}",
        "cp, sync, openssl": f"{copy}; sync copy/*; {digest}",
        "publish": '"$0" publish ./large --registry copy',
        "openssl": "openssl dgst -sha256 large/*",
        "verify": '"$0" verify ./large',
    }
    found = bench.medians(scripts, 7, lambda: bench.run("rm -rf copy; sync"))
    print("| Command | Seconds | Peak MB | Against | Seconds | Ratio |\n|---|---|---|---|---|---|")
    for ours, peer in [
        ("publish", "cp, openssl"),
        ("publish", "cp, sync, openssl"),
        ("verify", "openssl"),
    ]:
        (seconds, peak), theirs = found[ours], found[peer][0]
        ratio = seconds / theirs
        print(f"| {ours} | {seconds:.2f} | {peak:.0f} | {peer} | {theirs:.2f} | {ratio:.2f} |")


def many_versions(bench: Bench) -> None:
    (bench.folder / "text.txt").write_text("uno due\ntre quattro\ncinque sei\n")
    for language in ("it", "de"):
        bench.run(f'"$0" pretrain {language} --text text.txt --max-steps 0')
    for name in ("it-encoder", "de-decoder"):
        bench.run(f'for n in $(seq 500); do "$0" publish {name} --version 1.$n.0; done')
    commands = [
        "list",
        "info it-encoder@^1.2",
        "compose --src it-encoder@^1 --tgt de-decoder@^1 --check",
        "pairs",
    ]
    found = bench.medians({command: f'"$0" {command}' for command in commands}, 21)
    print("\n| Command, with 1,000 versions | Milliseconds |\n|---|---|")
    for command, (seconds, _) in found.items():
        print(f"| {command} | {seconds * 1000:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=Path, default=ROOT / "target/release/blocks")
    binary = parser.parse_args().blocks.resolve()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(binary, Path(folder))
        bench.run('"$0" init')
        large_block(bench)
        many_versions(bench)


if __name__ == "__main__":
    main()
