"""Which plain erasure is the strongest rival of contrastive erasure, on GPT-2?

python -m experiments.blimp_baselines [zero|attention ...] [--data FOLDER] [--pairs 200]

The talk's slides erase on the logit. Its released code erases on the probability, by `attention`.
The same command resumes.
"""

import argparse
import json

import numpy as np

import rather
from experiments import blimp, datasets
from experiments.blimp_report import cell
from rather.features.evaluation import alignment
from rather.features.evaluation.reports import Contender

FORMS = {
    "margin": {},
    "probability difference": {"score": "probability-difference"},
    "plain logit": {"contrastive": False},
    "plain probability": {"contrastive": False, "score": "probability-difference"},
}


def judged(model, paradigm: str, erase: str, data: str | None, count: int):
    cases = list(blimp.cases(paradigm, data).values())[:count]
    path = blimp.OUT / f"baselines-{erase}-{count}" / f"{paradigm}.json"
    if not path.exists():
        # Side by side, the forms share their passes.
        asked = [case.question | form for case in cases for form in FORMS.values()]
        path.parent.mkdir(parents=True, exist_ok=True)
        found = model.explain_many(asked, bos=True, erase=erase)
        path.write_text(json.dumps([each.to_dict() for each in found]))
    stored = map(rather.Explanation.from_dict, json.loads(path.read_text()))
    for case in cases:
        own = [next(stored) for _ in FORMS]
        yield alignment.judge(case, own[0].units, own[0].margin, [each.scores for each in own])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("erase", nargs="*", default=["zero", "attention"])
    parser.add_argument("--data")
    parser.add_argument("--pairs", type=int, default=200, help="of each paradigm")
    args = parser.parse_args()
    model = rather.load(blimp.MODELS["gpt2"])
    for erase in args.erase:
        rows = [r for p in blimp.PARADIGMS for r in judged(model, p, erase, args.data, args.pairs)]
        report = alignment.report(rows, [*map(Contender, FORMS)], model=model.info, unit="word")
        subsets = {"all": np.full(len(rows), True)}
        subsets |= {"right": report.margins > 0, "wrong": report.margins <= 0}
        subsets |= {f"distance {n}": report.distances == n for n in (1, 2, 3)}
        subsets["distance 4+"] = report.distances >= 4
        for title, chosen in subsets.items():
            means = (f"{name} {cell(report.mean(name, rows=chosen))}" for name in report.names)
            gain = report.mean("margin", less="plain probability", rows=chosen)
            print(
                f"{erase}, {title} ({chosen.sum():,}): {', '.join(means)}; gain {cell(gain, '+')}"
            )
    print(datasets.credit("blimp"), datasets.credit("blimp_evidence"), sep="\n")


if __name__ == "__main__":
    main()
