"""Splits a sound bank's training recordings into a new bank, with about a quarter of them in its test split.

Hyperparameters can then be tuned without the original test recordings. All segments of one source recording or speaker
are in the same split. Generate a corpus with the copy of make_corpus.py in OUT.
"""

import argparse
import random
import re
import shutil
from collections import defaultdict
from pathlib import Path


def split_class(class_directory: Path, output_directory: Path, generator: random.Random) -> None:
    paths_by_source: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(class_directory.glob("*.ogg")):
        paths_by_source[re.sub(r"-([A-Z]|\d+)$", "", path.stem)].append(path)
    sources = list(paths_by_source.values())
    generator.shuffle(sources)
    remaining_test_count = sum(map(len, sources)) / 4
    for segments in sorted(sources, key=lambda paths: len(paths) > 3):  # a large source would fill the test split
        destination = (
            output_directory
            / ("test" if remaining_test_count > 0 else "train")
            / class_directory.parent.name
            / class_directory.name
        )
        destination.mkdir(parents=True, exist_ok=True)
        remaining_test_count -= len(segments)
        for path in segments:
            shutil.copy(path, destination)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bank", type=Path)
    parser.add_argument("output_directory", type=Path, metavar="OUT")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.output_directory.exists():
        parser.error(f"OUT must be a new directory, but {args.output_directory} exists")
    generator = random.Random(args.seed)
    for class_directory in sorted(args.bank.glob("train/*/*")):
        split_class(class_directory, args.output_directory, generator)
    shutil.copy(args.bank / "make_corpus.py", args.output_directory)


if __name__ == "__main__":
    main()
