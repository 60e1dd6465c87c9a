#!/usr/bin/env python3
"""Sentences a second of transformers' `generate`, with beam 4, in bf16, on the shape of `base`.

Usage: gpu_generate.py MODEL SOURCES TRANSLATIONS

Its weights are random, so it is made to write as many tokens as MODEL's translations have on
average in each batch. That favours it: a real search goes on until the longest one ends.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer

BATCH_SIZES = [512, 2048]
PAD, END = 0, 1


def encode(tokenizer: Path, text: str) -> list[list[int]]:
    lines = Path(text).read_text().splitlines()
    found = Tokenizer.from_file(str(tokenizer)).encode_batch(lines, add_special_tokens=False)
    return [[*line.ids, END] for line in found]


def seconds(model: Any, pairs: list[tuple[list[int], list[int]]], size: int) -> float:
    started = time.perf_counter()
    for at in range(0, len(pairs), size):
        sources, targets = zip(*pairs[at : at + size], strict=True)
        width, length = len(sources[-1]), round(statistics.mean(map(len, targets)))
        ids = torch.tensor([row + [PAD] * (width - len(row)) for row in sources], device="cuda")
        lengths = {"min_new_tokens": length, "max_new_tokens": length}
        model.generate(ids, attention_mask=ids != PAD, num_beams=4, **lengths).tolist()
    return time.perf_counter() - started


def main() -> None:
    folder, sources, translations = Path(sys.argv[1]), *sys.argv[2:]
    sides = (
        encode(folder / "source.tokenizer.json", sources),
        encode(folder / "target.tokenizer.json", translations),
    )
    pairs = sorted(zip(*sides, strict=True), key=lambda pair: len(pair[0]))
    stack = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    shape = {f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack}
    library: Any = transformers
    config = library.PegasusConfig(
        vocab_size=10_000, d_model=512, activation_function="relu", **shape
    )
    model = library.PegasusForConditionalGeneration(config).to("cuda", torch.bfloat16).eval()
    seconds(model, pairs[:2048], 2048)
    best = min(seconds(model, pairs, size) for size in BATCH_SIZES)
    print(json.dumps({"sentences_per_s": len(pairs) / best}))


if __name__ == "__main__":
    main()
