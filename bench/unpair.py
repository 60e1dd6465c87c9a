"""Rewrite two monolingual files so that no training pair has both its sides in them.

Usage: unpair.py SOURCE.gz TARGET.gz MONO_SOURCE MONO_TARGET
"""

import gzip
import sys
from pathlib import Path


def key(line: str) -> str:
    """Equal for lines that differ only in case, punctuation, spacing or Romanian cedillas."""
    folded = line.casefold().replace("ş", "ș").replace("ţ", "ț")
    return "".join(c for c in folded if c.isalnum())


def lines(content: bytes) -> list[str]:
    return content.decode().removesuffix("\n").split("\n")


def main() -> None:
    paths = [Path(path) for path in sys.argv[1:]]
    sides = [lines(gzip.decompress(path.read_bytes())) for path in paths[:2]]
    texts = [{key(line): line for line in lines(path.read_bytes())} for path in paths[2:]]
    dropped = 0
    for pair in zip(*sides, strict=True):
        keys = [key(side) for side in pair]
        if keys[0] in texts[0] and keys[1] in texts[1]:
            del texts[dropped % 2][keys[dropped % 2]]
            dropped += 1
    for path, text in zip(paths[2:], texts, strict=True):
        path.write_text("".join(line + "\n" for line in text.values()))
    print(f"dropped one side of {dropped} pairs", file=sys.stderr)


if __name__ == "__main__":
    main()
