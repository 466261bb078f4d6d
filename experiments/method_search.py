"""The designs that erase-and-swap was chosen from, on GPT-2 and the five search paradigms alone.

python -m experiments.method_search [--data FOLDER] [--pairs 200]

Each design adds up ingredients, whose scores are stored, so a new sum costs no pass.
"""

import argparse
import functools
import itertools
import json

import numpy as np

import rather
from experiments import blimp
from experiments.blimp_scores import decisions
from rather.core.units import Unit, split
from rather.features.evaluation.alignment import judge
from rather.methods.attribution import attribute
from rather.methods.erase_and_swap import best_swaps
from rather.models.decision import scores_of


def erasure(erase, model, pairs):
    return [found.scores[0] for found in attribute(decisions(model, pairs, erase=erase))]


def insertion(model, pairs):
    """The rise when the word is put back alone."""
    asked = decisions(model, pairs)
    sets = [[d.units, *([u for u in d.units if u != kept] for kept in d.units)] for d in asked]
    return [scores[1:, 0] - scores[0, 0] for scores in scores_of(asked, sets)]


def swap(model, pairs):
    """The largest fall under the neighbours that the gradient picks."""
    asked = decisions(model, pairs)
    return [
        np.array([swaps.falls[0, list(d.alignment.tokens(unit))].max() for unit in d.units])
        for d, swaps in zip(asked, best_swaps(asked), strict=True)
    ]


INGREDIENTS = {each: functools.partial(erasure, each) for each in ("zero", "delete", "attention")}
INGREDIENTS |= {"insertion": insertion, "swap": swap}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--pairs", type=int, default=200, help="of each paradigm")
    args = parser.parse_args()
    each_paradigm = (list(blimp.cases(p, args.data).values())[: args.pairs] for p in blimp.SEARCH)
    chosen = [case for some in each_paradigm for case in some]
    pairs = [tuple(case.question.values()) for case in chosen]
    model, scores = rather.load(blimp.MODELS["gpt2"]), {}
    blimp.OUT.mkdir(parents=True, exist_ok=True)
    for name, ingredient in INGREDIENTS.items():
        if not (path := blimp.OUT / f"search-{name}-{args.pairs}.json").exists():
            path.write_text(json.dumps([each.tolist() for each in ingredient(model, pairs)]))
        scores[name] = json.loads(path.read_text())
    sizes = range(1, len(scores) + 1)
    designs = [design for size in sizes for design in itertools.combinations(scores, size)]
    ranks = []
    for n, (case, (text, _, _)) in enumerate(zip(chosen, pairs, strict=True)):
        units = [Unit(0, start, end, text[start:end]) for start, end in split(text, "word")]
        sums = [np.sum([scores[name][n] for name in design], axis=0) for design in designs]
        ranks.append([match.reciprocal_rank for match in judge(case, units, 0, sums).matches])
    names = [*map(" + ".join, designs), "random", "last word"]
    for mean, name in sorted(zip(np.mean(ranks, axis=0), names, strict=True), reverse=True):
        print(f"{mean:.3f}  {name}")


if __name__ == "__main__":
    main()
