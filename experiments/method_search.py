"""The designs that erase-and-swap was chosen from, on GPT-2 and the five search paradigms alone.

python -m experiments.method_search [--data FOLDER] [--pairs 50]

Each design adds up ingredients, whose scores are stored, so a new sum costs no pass.
"""

import argparse
import functools
import json

import numpy as np
import torch

import rather
from experiments import blimp
from experiments.blimp_scores import decisions
from rather.core.units import Unit, split
from rather.evaluation.alignment import judge
from rather.methods.attribution import attribute
from rather.methods.erase_and_swap import best_swaps
from rather.models.adapter import Query
from rather.models.decision import scores_of
from rather.models.engine import forward
from rather.models.engine.probes import Edit, Lookup, Probe
from rather.models.swaps import _neighbours

DESIGNS = (
    "zero",
    "delete",
    "insertion",
    "zero delete insertion",
    "likely",
    "nearest",
    "guided",
    "zero nearest",
    "zero guided",
    "zero insertion guided",
)


def erasure(erase, model, pairs):
    return [found.scores[0] for found in attribute(decisions(model, pairs, erase=erase))]


def insertion(model, pairs):
    """The rise when the word is put back alone."""
    asked = decisions(model, pairs)
    sets = [[d.units, *([u for u in d.units if u != kept] for kept in d.units)] for d in asked]
    return [scores[1:, 0] - scores[0, 0] for scores in scores_of(asked, sets)]


def by_word(decision, falls):
    return np.array([max(falls[n] for n in decision.alignment.tokens(u)) for u in decision.units])


def guided(model, pairs):
    """The largest fall under two neighbours that the gradient picks."""
    asked = decisions(model, pairs)
    return [by_word(d, swaps.falls[0]) for d, swaps in zip(asked, best_swaps(asked), strict=True)]


def replaced(decision, candidates, summary):
    edits = [Edit(faded=(n,), baseline=id_) for n, ids in enumerate(candidates, 1) for id_ in ids]
    values = decision.adapter.values(
        Query(decision.encoded, decision.readout.lean, e) for e in edits
    )
    margins = decision.readout.scalars(torch.from_numpy(np.stack(list(values))).double()).numpy()
    falls = summary(decision.margins[0] - margins.reshape(len(candidates), -1), axis=1)
    return by_word(decision, [0, *falls])


def nearest(model, pairs):
    """The largest fall under the eight nearest tokens."""
    asked, adapter = decisions(model, pairs), model._adapter
    ids = sorted({id_ for decision in asked for id_ in decision.encoded.ids})
    rows = _neighbours(adapter, adapter.model.get_input_embeddings(), ids)[:, :8].tolist()
    near = dict(zip(ids, rows, strict=True))
    return [replaced(d, [near[id_] for id_ in d.encoded.ids[1:]], np.max) for d in asked]


def likely(model, pairs):
    """The mean fall under the three other tokens that the model expected most."""
    for decision in decisions(model, pairs):
        row = decision.encoded.row()
        probes = [Probe([Lookup(row, n, np.arange(0))]) for n in range(len(row.ids) - 1)]
        tops = zip(row.ids[1:], forward.likeliest(model._adapter.network, probes, 4), strict=True)
        yield replaced(
            decision, [[n for n, _ in top if n != own][:3] for own, top in tops], np.mean
        )


INGREDIENTS = {erase: functools.partial(erasure, erase) for erase in ("zero", "delete")}
INGREDIENTS |= {each.__name__: each for each in (insertion, guided, nearest, likely)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--pairs", type=int, default=50, help="the last ones of each paradigm")
    args = parser.parse_args()
    last = (list(blimp.cases(p, args.data).values())[::-1][: args.pairs] for p in blimp.SEARCH)
    chosen = [case for some in last for case in some]
    pairs = [tuple(case.question.values()) for case in chosen]
    model, scores = rather.load(blimp.MODELS["gpt2"]), {}
    blimp.OUT.mkdir(parents=True, exist_ok=True)
    for name, ingredient in INGREDIENTS.items():
        if not (path := blimp.OUT / f"search-{name}-{args.pairs}.json").exists():
            path.write_text(json.dumps([each.tolist() for each in ingredient(model, pairs)]))
        scores[name] = json.loads(path.read_text())
    ranks = []
    for n, (case, (text, _, _)) in enumerate(zip(chosen, pairs, strict=True)):
        units = [Unit(0, start, end, text[start:end]) for start, end in split(text, "word")]
        sums = [np.sum([scores[name][n] for name in each.split()], axis=0) for each in DESIGNS]
        ranks.append([match.reciprocal_rank for match in judge(case, units, 0, sums).matches])
    for design, mean in zip((*DESIGNS, "random", "last word"), np.mean(ranks, axis=0), strict=True):
        print(f"{design:24}{mean:.3f}")


if __name__ == "__main__":
    main()
