"""Is a run's memory flat, its time linear, and its speed that of `explain_many`?

    python -m benchmarks.runs scale 10000 100000
    python -m benchmarks.runs speed [--model NAME --rows N]

The default model is a random two-layer BERT, so small that the run's own costs show most.
"""

import argparse
import csv
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import rather
from tests import tiny


def texts(count):
    """Seeded texts of 3 to 8 words. Repeats, which would be explained only once, are very rare."""
    words = random.Random(0)
    return (" ".join(words.choices(tiny.WORDS, k=words.randint(3, 8))) for _ in range(count))


def write_data(folder, count):
    with (path := Path(folder, f"{count}.csv")).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "text"])
        rows.writerows(enumerate(texts(count)))
    return path


def warm(name):
    model = rather.load(name) if name else tiny.model("bert", "classifier")
    model.explain("the dog")
    return model


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), 1)


def whole_run(model, data, count):
    """All that the command does once it has a model, from opening the file to the summary."""
    with tempfile.TemporaryDirectory() as out:
        assert rather.run(model, data, out).summary(brief=True).explained == count


def one(count, name):
    model = warm(name)
    with tempfile.TemporaryDirectory() as folder:
        data, before = write_data(folder, count), peak_megabytes()
        taken = seconds(lambda: whole_run(model, data, count))
    figures = {"rows": count, "seconds": round(taken, 1), "rows_a_second": round(count / taken)}
    print(json.dumps(figures | {"peak_mb_before": before, "peak_mb": peak_megabytes()}))


def speed(count, name, repeats):
    model, inputs = warm(name), list(texts(count))
    with tempfile.TemporaryDirectory() as folder:
        data = write_data(folder, count)
        ways = {
            "explain_many": lambda: deque(model.explain_many(inputs), maxlen=0),
            "run": lambda: whole_run(model, data, count),
        }
        # In turns, so that a busy moment costs both alike.
        rounds = [{way: seconds(work) for way, work in ways.items()} for _ in range(repeats)]
    rates = {way: count / statistics.median(each[way] for each in rounds) for way in ways}
    ratios = sorted(round(each["explain_many"] / each["run"], 3) for each in rounds)
    print(json.dumps({way: round(rate, 1) for way, rate in rates.items()} | {"ratios": ratios}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scale", "speed", "one"])
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--model", default="")
    parser.add_argument("--rows", type=int, default=2048)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    if given.what == "speed":
        speed(given.rows, given.model, given.repeats)
    elif given.what == "one":
        one(given.sizes[0], given.model)
    else:
        for size in given.sizes:  # a process each, since a peak never comes down
            command = ["-m", "benchmarks.runs", "one", str(size), "--model", given.model]
            subprocess.run([sys.executable, *command], check=True)


if __name__ == "__main__":
    main()
