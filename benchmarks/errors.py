"""The time and peak memory of `errors`. Run it once for each size, since a peak never comes down.

With --model, the rows are MultiNLI's. Without, a function that costs next to nothing gets a tenth
of some made-up reviews wrong, so that the report's own costs show.
"""

import argparse
import json
import tempfile
import zlib
from pathlib import Path

import numpy as np

import rather
from benchmarks.runs import peak_megabytes, seconds
from experiments import datasets

VOCABULARY = 30_000


def predict(texts):
    return [0.9 if "good" in text else 0.2 + zlib.crc32(text.encode()) % 9 / 100 for text in texts]


def reviews(count):
    draw = np.random.default_rng(0)
    for n in range(count):
        words = [f"w{each % VOCABULARY}" for each in draw.zipf(1.2, draw.integers(5, 15))]
        good, wrong = draw.random(2) < (0.5, 0.1)
        text = " ".join([*words, "good" if good else "bad"])
        yield {"text": text, "label": "yes" if good != wrong else "no", "shop": f"s{n % 20}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int)
    parser.add_argument("--model")
    parser.add_argument("--data", type=Path, help="a folder with dev_matched.jsonl")
    args = parser.parse_args()
    if args.model:
        model = rather.load(args.model)
        rows = datasets.rows("mnli", "dev_matched.jsonl", args.data)[: args.rows]
    else:
        model, rows = rather.wrap(predict, labels=["no", "yes"]), reviews(args.rows)
    model.explain("Warm up")
    with tempfile.TemporaryDirectory() as folder:
        with (data := Path(folder, "rows.jsonl")).open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        before = peak_megabytes()
        taken = seconds(lambda: rather.errors(model, data, Path(folder, "out")))
    print(f"{args.rows:,} rows: {taken:.1f} s, {peak_megabytes()} MB ({before} MB before)")


if __name__ == "__main__":
    main()
