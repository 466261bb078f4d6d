"""Computes and stores the raw scores behind the docs. `blimp_report` makes the tables.

python -m experiments.blimp_scores [JOB ...] [--data FOLDER] [--pairs 200] [--minutes N]

A job is a model and a task, such as gpt2:talk. The same command resumes.
"""

import argparse
import functools
import json
import sys
import time
from dataclasses import replace

import rather
from experiments import blimp, talk_methods
from rather.core.question import Question
from rather.features.evaluation.reports import Contender
from rather.methods import erase_and_swap
from rather.methods.attribution import attribute
from rather.models.asking import decide

PART = 200
ERASURE, SWAP = Contender("erasure", erase="zero"), Contender("erase-and-swap", erase="zero")
HIDING = Contender("erasure", erase="attention")


def decisions(model, pairs, **options):
    return decide(model.backend, [Question.of(*pair, bos=True, **options) for pair in pairs])


def talk(model, pairs):
    asked = decisions(model, pairs, erase="zero")
    for decision, margin, scores in talk_methods.talk_scores(model.backend, asked):
        for method, forms in zip(talk_methods.METHODS, scores, strict=True):
            contender = ERASURE if method == "erasure" else Contender(method)
            for contrastive, own in zip((True, False), forms, strict=True):
                form = replace(contender, contrastive=contrastive)
                yield asked.index(decision), form, decision, margin, own


def swap(model, pairs, units=("word",)):
    """Erase-and-swap, and from the same passes its two kinds of erasure."""
    by_unit = [decisions(model, pairs, erase="zero", unit=unit) for unit in units]
    side_by_side = [decision for same in zip(*by_unit, strict=True) for decision in same]
    erased = dict(zip(side_by_side, attribute(side_by_side), strict=True))
    hidden = dict(zip(side_by_side, erase_and_swap.hidden_falls(side_by_side), strict=True))
    for n, swaps in enumerate(erase_and_swap.best_swaps(by_unit[0])):
        for decision in (each[n] for each in by_unit):
            both = erase_and_swap.combined(decision, erased[decision], hidden[decision], swaps)
            found = {ERASURE: erased[decision].scores, HIDING: hidden[decision], SWAP: both.scores}
            for contender, scores in found.items():
                yield n, contender, decision, decision.margins[0], scores[0]


def single(contender, model, pairs):
    asked = decisions(model, pairs, **vars(contender))
    for n, (decision, found) in enumerate(zip(asked, attribute(asked), strict=True)):
        yield n, contender, decision, decision.margins[0], found.scores[0]


# Each task, with one contender that shows a pair to be done.
TASKS = {"talk": (talk, Contender("gradient-norm")), "swap": (swap, SWAP)} | {
    name: (functools.partial(single, contender), contender)
    for name, contender in {
        "plain": Contender("erasure", False, "delete"),
        "delete-and-swap": Contender("erase-and-swap", erase="delete"),
        "shapley": Contender("shapley", erase="zero"),
        "delete": Contender("erasure", erase="delete"),
    }.items()
}
JOBS = [f"{model}:{task}" for model in blimp.MODELS for task in ("swap", "delete")]
JOBS += [f"gpt2:{task}" for task in ("plain", "delete-and-swap", "talk", "shapley")]


@functools.lru_cache(1)
def loaded(name):
    return rather.load(blimp.MODELS[name])


def run(job: str, paradigms: list[str], data: str | None, count: int, deadline: float) -> None:
    name, task = job.split(":")
    work, marker = TASKS[task]
    if task == "delete" and name != "gpt2":
        count //= 5  # it shares no passes with the others
    if job == "gpt2:swap":
        work = functools.partial(swap, units=("word", "token"))
    for paradigm in paradigms:
        pairs = blimp.pairs(paradigm, data)
        wanted = pairs if job == "gpt2:talk" else list(blimp.cases(paradigm, data))[:count]
        done = blimp.stored(name, paradigm).get((marker, "word"), {})
        waiting = [pair for pair in wanted if pair not in done]
        for start in range(0, len(waiting), PART):
            if time.monotonic() > deadline:
                sys.exit(f"Stopped in {job}, {paradigm}. The same command resumes.")
            # Outcomes of one token need no softmax, so they are cheaper in batches of their own.
            tokenize = loaded(name).backend.tokenizer.original.tokenize
            part = waiting[start : start + PART]
            part.sort(key=lambda pair: len(tokenize(" " + " ".join(pairs[pair][1:]))))
            found = work(loaded(name), [pairs[pair] for pair in part])
            lines = [
                {"pair": part[n], **vars(contender), "unit": decision.settings.unit}
                | {"margin": float(margin), "spans": [[u.start, u.end] for u in decision.units]}
                | {"scores": scores.tolist()}
                for n, contender, decision, margin, scores in found
            ]
            blimp.append(name, paradigm, "".join(json.dumps(line) + "\n" for line in lines))
        print(job, paradigm, "done", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    parser.add_argument("--data")
    parser.add_argument(
        "--pairs", type=int, default=200, help="of each paradigm; gpt2:talk takes all"
    )
    parser.add_argument("--paradigms", nargs="+", choices=blimp.PARADIGMS, default=blimp.PARADIGMS)
    parser.add_argument("--minutes", type=float, default=float("inf"))
    args = parser.parse_args()
    deadline = time.monotonic() + 60 * args.minutes
    for job in args.jobs:
        run(job, args.paradigms, args.data, args.pairs, deadline)


if __name__ == "__main__":
    main()
