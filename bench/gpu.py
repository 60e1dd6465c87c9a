#!/usr/bin/env python3
"""Checks blocks on a GPU, and compares it with PyTorch. Run it in what bench/gpu_pack.sh makes.

The default parts are sized for 8 minutes on an H100, and end in one table. Run it while nothing
else uses the GPU. It needs torch, transformers, tokenizers and sacrebleu.
"""

import argparse
import gzip
import json
import lzma
import os
import shutil
import site
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PACK = Path(__file__).resolve().parent
DATA = f"{PACK}/data"
TATOEBA = f"{DATA}/tatoeba"
PEER = [sys.executable, f"{PACK}/torch_peer.py", "--shape", "base"]
BEST_CASE = [*PEER, "--uniform", "24", "--compile"]
IT_DE = ["compose", "--src", "it", "--tgt", "de", "--force"]
FROM_SCRATCH = [*IT_DE, "--init", "rnd2rnd", "--batch-tokens", "4096", "--dropout", "0.1"]
MULTI30K = "--size small --dropout 0.3 --max-steps 10000"

# What is measured, the figure of blocks, and the peer's.
Row = tuple[str, float | str, float | None]


def run(command: list[str], **variables: str) -> str:
    print("+", *command, file=sys.stderr, flush=True)
    environment = os.environ | variables
    return subprocess.check_output(command, env=environment, text=True)


def blocks(*arguments: str, **variables: str) -> Any:
    return json.loads(run(["./program", *arguments, "--device", "cuda", "--json"], **variables))


def with_memory(work: Callable[[], Any]) -> tuple[float, float]:
    """Tokens a second, and the most megabytes in use on the GPU, the CUDA context included."""
    query = ["--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0", "-lms", "50"]
    command = ["stdbuf", "-oL", "nvidia-smi", *query]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watcher:
        try:
            result = work()
        finally:
            watcher.terminate()
        return result["target_tokens_per_s"], max(map(float, watcher.communicate()[0].split()))


def pairs(corpus: str) -> list[str]:
    return [f"{DATA}/{corpus}/train.it-de.{side}.gz" for side in ("it", "de")]


def from_scratch(corpus: str, flags: str, **variables: str) -> Any:
    data = ["--train", *pairs(corpus), "--patience", "100", "--name", "scratch"]
    return blocks(*FROM_SCRATCH, *data, *flags.split(), **variables)


def checks() -> Iterator[Row]:
    for precision in ("auto", "f32"):
        doctor = blocks("doctor", BLOCKS_GPU_PRECISION=precision)
        worst = max(kernel["error"] for kernel in doctor["kernels"])
        yield f"`doctor` on {doctor['device']}, largest error", f"{worst:.1e}", None
    if shutil.which("compute-sanitizer"):
        steps = [*FROM_SCRATCH, "--train", *pairs("tatoeba"), "--max-steps", "12"]
        for command in (["doctor"], steps):
            run(["compute-sanitizer", "--error-exitcode", "1", "./program", *command])
        yield "compute-sanitizer on `doctor` and on training", "no errors", None


def job() -> Iterator[Row]:
    mono = [part for it in ("it", "de") for part in ("--mono", it, f"{DATA}/{it}.txt.gz")]
    flags = ["--size", "base", "--il", "ffn512", "--max-time", "60s"]
    result = blocks(*IT_DE, "--data", TATOEBA, *mono, *flags)
    yield "One minute's `compose` from raw text, BLEU", f"{result['bleu']:.1f}", None


def training() -> Iterator[Row]:
    best_case = with_memory(lambda: json.loads(run([*BEST_CASE, "--steps", "1000"])))
    for corpus in ("tatoeba", "europarl"):
        yield from training_on(corpus, best_case)


def training_on(corpus: str, best_case: tuple[float, float]) -> Iterator[Row]:
    base = "--size base --max-steps 1500"
    ours = with_memory(lambda: from_scratch(corpus, f"{base} --optimizer adam"))
    eager = with_memory(lambda: json.loads(run([*PEER, "--train", *pairs(corpus), "--steps=200"])))
    for name, theirs in (("eager", eager), ("`--uniform 24 --compile`", best_case)):
        yield f"{corpus}, tokens/s, against {name}", ours[0], theirs[0]
        yield f"{corpus}, GPU MB, against {name}", ours[1], theirs[1]
    for name, flags in (("Muon", base), ("Muon at `tiny`", "--size tiny --max-steps 3000")):
        speed = from_scratch(corpus, flags)["target_tokens_per_s"]
        yield f"{corpus}, tokens/s with {name}", speed, None


def precision() -> Iterator[Row]:
    curves, flags = [], "--size base --max-steps 300"
    for choice in ("auto", "f32"):
        logs = from_scratch("europarl", flags, BLOCKS_GPU_PRECISION=choice)["logs"]
        lines = Path(logs, "metrics.jsonl").read_text().splitlines()
        losses = [json.loads(line)["loss"] for line in lines]
        curves.append([statistics.mean(losses[at : at + 20]) for at in range(0, 300, 20)])
    gap = max(abs(rounded / exact - 1) for rounded, exact in zip(*curves, strict=True))
    yield "Loss over 20 steps, largest gap from f32's", f"{gap:.2%}", None


def timed_translation(sources: str) -> float:
    Path("sources.txt").write_text(sources)
    started = time.perf_counter()
    Path("found.txt").write_text(run(["./program", "translate", "scratch", "sources.txt"]))
    return time.perf_counter() - started


def translation() -> Iterator[Row]:
    for corpus, count in (("tatoeba", 17_000), ("europarl", 6000)):
        from_scratch(corpus, "--size base --max-steps 800")
        lines = (
            gzip.decompress(Path(pairs(corpus)[0]).read_bytes()).decode().splitlines(True)[:count]
        )
        # The peer's time also leaves out starting and loading.
        start = min(timed_translation(lines[0]) for _ in range(2))
        whole = min(timed_translation("".join(lines)) for _ in range(2))
        peer = [sys.executable, f"{PACK}/gpu_generate.py", "blocks/scratch"]
        theirs = json.loads(run([*peer, "sources.txt", "found.txt"]))["sentences_per_s"]
        yield f"{corpus}, sentences/s with beam 4", count / (whole - start), theirs
    yield "`translate` of one line, seconds", f"{start:.2f}", None


def blocks_on_all_text() -> Iterator[Row]:
    for source, target in (("it", "de"), ("ro", "en")):
        for language in (source, target):
            text = ["--text", f"{DATA}/{language}.txt.gz", "--data", TATOEBA]
            blocks("pretrain", language, *text, "--size", "base", "--max-time", "40s", "--force")
        compose = ["compose", "--src", source, "--tgt", target, "--data", TATOEBA]
        flags = ["--il", "ffn512", "--baseline", "--max-time", "30s", "--force"]
        result = blocks(*compose, *flags)
        scores = f"{result['bleu']:.1f}; with no blocks {result['baseline']['bleu']:.1f}"
        yield f"Tatoeba {source}-{target}, BLEU", scores, None


def multi30k() -> Iterator[Row]:
    def files(split: str) -> list[str]:
        return [f"{DATA}/multi30k/{split}.de-en.{side}" for side in ("en", "de")]

    compose = [
        "compose",
        "--src",
        "en",
        "--tgt",
        "de",
        "--init",
        "rnd2rnd",
        "--name",
        "en-de",
        "--force",
    ]
    blocks(*compose, "--train", *files("train"), "--dev", *files("dev"), *MULTI30K.split())
    sources, references = files("test")
    Path("found.txt").write_text(run(["./program", "translate", "en-de", sources, "--beam", "5"]))
    scoring = ["-i", "found.txt", "--tokenize", "none", "--force", "--score-only"]
    bleu = run([sys.executable, "-m", "sacrebleu", references, *scoring])
    yield "Multi30k en-de, tokenised lower-case BLEU", bleu.strip(), None


DEFAULT_PARTS = [checks, job, precision, translation, training]
PARTS = {part.__name__: part for part in (*DEFAULT_PARTS, blocks_on_all_text, multi30k)}


def prepare(folder: str) -> None:
    os.chdir(folder)
    # Both sides then use PyTorch's cuBLAS.
    folders = [it for root in site.getsitepackages() for it in Path(root).glob("nvidia/*/lib")]
    paths = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    binary = Path("program")
    binary.write_bytes(lzma.decompress((PACK / "blocks.xz").read_bytes()))
    binary.chmod(0o755)
    run(["./program", "init", "."])


def print_table(rows: list[Row]) -> None:
    print("| Measure | blocks | Peer | Ratio |\n|---|---|---|---|")
    for name, ours, theirs in rows:
        figure = ours if isinstance(ours, str) else f"{ours:,.0f}"
        against = f"{theirs:,.0f} | {float(ours) / theirs:.2f}" if theirs else "|"
        print(f"| {name} | {figure} | {against} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=list(PARTS)[: len(DEFAULT_PARTS)]
    )
    args, started = parser.parse_args(), time.perf_counter()
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        prepare(folder)
        try:
            for part in args.parts:
                rows.extend(PARTS[part]())
        finally:
            print_table([*rows, ("This script, seconds", time.perf_counter() - started, None)])


if __name__ == "__main__":
    main()
