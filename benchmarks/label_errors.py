"""Likely label errors on Banking77, beside cleanlab's from the same probabilities.

5% of the test labels are changed at random. Then the model also gets a blind spot: it reads
"pending" as "declined". A suggestion is right if its label was changed.
"""

import argparse
import random
import re
import tempfile
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores

import rather
from experiments import banking77, datasets
from rather.tables import read_examples

CHANGED = 0.05


def blinded(model):
    def predict(texts):
        return model.predict(
            [re.sub(r"(?i)\bpending\b", "declined", t) for t in texts]
        ).probabilities

    return rather.wrap(predict, labels=model.labels)


def by_cleanlab(given, probabilities):
    """Its own list, and that list followed by the other rows by its score of their quality."""
    listed = find_label_issues(
        given, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
    )
    others = get_label_quality_scores(given, probabilities).argsort()
    return listed, list(dict.fromkeys([*listed, *others]))


def precisions(model, texts, true, seed):
    draw, given, size = random.Random(seed), true.copy(), len(model.labels)
    for row in draw.sample(range(len(true)), round(CHANGED * len(true))):
        given[row] = (true[row] + draw.randrange(1, size)) % size
    rows = [{"text": t, "label": model.labels[n]} for t, n in zip(texts, given, strict=True)]
    with tempfile.TemporaryDirectory() as out:
        ours = [each.index for each in rather.errors(model, rows, out).suspects]
    listed, ranked = by_cleanlab(given, model.predict(texts).probabilities)
    lists = {"rather": ours, "cleanlab, as many": ranked[: len(ours)], "its own list": listed}
    return "; ".join(f"{k} {(given != true)[v].sum()} of {len(v)}" for k, v in lists.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with train.csv and test.csv")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    model = rather.load(banking77.model(args.data))
    rows = list(read_examples(datasets.file("banking77", "test.csv", args.data)))
    texts, true = [r.input for r in rows], np.array([model.labels.index(r.label) for r in rows])
    for name, own in (("Changed labels", model), ("With the blind spot", blinded(model))):
        for seed in args.seeds:
            print(f"{name}, seed {seed}: {precisions(own, texts, true, seed)}", flush=True)
    print(datasets.credit("banking77"))


if __name__ == "__main__":
    main()
