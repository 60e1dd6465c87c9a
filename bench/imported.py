#!/usr/bin/env python3
"""Imported models on real text: t5-small against transformers, and two fine-tunings.

It takes 25 minutes. Run it while nothing else does.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import transformers

ROOT = Path(__file__).parents[1]
T5 = "google-t5/t5-small"
PAIRINGS = [
    ("google-bert/bert-base-german-cased", "facebook/bart-base"),
    (T5, "distilbert/distilgpt2"),
]
BATCH = 64


class Bench:
    def __init__(self, binary: Path, data: Path, folder: str) -> None:
        self.binary, self.data, self.folder = binary, data, folder

    def run(self, args: str, *paths: str | Path, stdin: str = "") -> str:
        command = [self.binary, *args.split(), *paths]
        return subprocess.check_output(command, cwd=self.folder, input=stdin, text=True)

    def translate_with_t5(self) -> None:
        self.run(f"pull hf:{T5} --lang en,de")
        self.run(f"compose --src hf:{T5} --tgt hf:{T5} --il none --max-steps 0")
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(T5)
        model: Any = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
        print("| Text | Lines | Equal | blocks, s | transformers, s | Ratio |\n" + "|---" * 6 + "|")
        for corpus in ("tatoeba", "multi30k"):
            with gzip.open(self.data / f"bitext/{corpus}/test.de-en.en.gz", "rt") as file:
                texts = sorted(file.read().splitlines(), key=len)
            lines = [f"translate English to German: {text}" for text in texts]
            started = time.perf_counter()
            ours = self.run("translate en-de --beam 1", stdin="\n".join(lines)).splitlines()
            between = time.perf_counter()
            theirs = []
            for at in range(0, len(lines), BATCH):
                inputs = tokenizer(lines[at : at + BATCH], padding=True, return_tensors="pt")
                ids = model.generate(**inputs, num_beams=1, do_sample=False, max_new_tokens=128)
                theirs += tokenizer.batch_decode(ids, skip_special_tokens=True)
            own, peer = between - started, time.perf_counter() - between
            unequal = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
            counts = f"{len(lines)} | {len(lines) - len(unequal)}"
            print(f"| {corpus} | {counts} | {own:.1f} | {peer:.1f} | {peer / own:.2f} |", *unequal)

    def fine_tune(self, budget: str) -> None:
        keys = ["steps", "target_tokens_per_s", "dev_loss", "dev_loss_with_wrong_sources", "bleu"]
        print(
            f"\n| Encoder | Decoder | dev_loss before | {' | '.join(keys)} |\n" + "|---" * 8 + "|"
        )
        tatoeba = self.data / "bitext/tatoeba"
        for encoder, decoder in PAIRINGS:
            self.run(f"pull hf:{encoder} --lang de")
            compose = f"compose --src {encoder}-encoder --tgt hf:{decoder} --force --json"
            # The untrained model needs only its loss, so it gets no test set.
            train, dev = (sorted(tatoeba.glob(f"{use}.de-en.*")) for use in ("train", "dev"))
            before = json.loads(self.run(f"{compose} --max-steps 0 --train", *train, "--dev", *dev))
            after = json.loads(self.run(f"{compose} --max-time {budget} --data", tatoeba))
            figures = " | ".join(str(round(after[key], 2)) for key in keys)
            print(f"| {encoder} | {decoder} | {before['dev_loss']:.2f} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=Path, default=ROOT / "target/release/blocks")
    parser.add_argument("--data", type=Path, default=ROOT / "../shared/data")
    parser.add_argument("--max-time", default="10m", help="for each fine-tuning")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.blocks.resolve(), args.data.resolve(), folder)
        bench.run("init")
        bench.translate_with_t5()
        bench.fine_tune(args.max_time)


if __name__ == "__main__":
    main()
