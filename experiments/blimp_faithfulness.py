"""Faithfulness of the stored GPT-2 scores, on the first pairs that the model gets right.

python -m experiments.blimp_faithfulness [--data FOLDER] [--pairs 20]
"""

import argparse
import itertools

import numpy as np

import rather
from experiments import blimp
from experiments.blimp_report import ERASURE, TALK, cell
from rather.features.evaluation import faithfulness
from rather.features.evaluation.contenders import ComparedMethods
from rather.features.evaluation.faithfulness import Remover
from rather.features.evaluation.reports import RANDOM_WORDS, Contender

CONTENDERS = [Contender(name, erase="zero") for name in ("erase-and-swap", "shapley")] + TALK[::2]


def measure(data: str | None, count: int):
    chosen = []
    for paradigm in blimp.PARADIGMS:
        stored = blimp.stored("gpt2", paradigm)
        series = [stored[each, "word"] for each in CONTENDERS]
        right = (
            (case, [np.array(each[pair]["scores"]) for each in series])
            for pair, case in blimp.cases(paradigm, data).items()
            if all(pair in each for each in series) and series[0][pair]["margin"] > 0
        )
        chosen += itertools.islice(right, count)
    model = rather.load(blimp.MODELS["gpt2"])
    compared = ComparedMethods(
        model, [each.method for each in CONTENDERS], "zero", False, {"bos": True}
    )
    remover = Remover(compared, [case for case, _ in chosen], RANDOM_WORDS, seed=0)
    rows = [faithfulness.judge_case(remover, case, scores) for case, scores in chosen]
    return faithfulness.report(rows, CONTENDERS, model=model.info, unit="word", judge=RANDOM_WORDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--pairs", type=int, default=20, help="for each paradigm")
    args = parser.parse_args()
    if not (path := blimp.OUT / f"gpt2-faithfulness-{args.pairs}.json").exists():
        measure(args.data, args.pairs).save(path)
    print(report := rather.read(path), "\nLess erasure's")
    for name in report.names:
        leads = (report.mean(name, metric, less=ERASURE.name) for metric in report.METRICS)
        print(f"  {name:24}", *(cell(lead, "+") for lead in leads))


if __name__ == "__main__":
    main()
