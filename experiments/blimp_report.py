"""The BLiMP tables of docs/methods.md and docs/yin-neubig.md, from `blimp_scores`.

python -m experiments.blimp_report [--data FOLDER]

It runs no model. Each report is also saved under out/blimp/, for `rather show`.
"""

import argparse

import numpy as np

from experiments import blimp, datasets
from rather.core.explanation import ModelInfo
from rather.core.units import Unit
from rather.features.evaluation import alignment
from rather.features.evaluation.reports import Contender

ERASURE = Contender("erasure", erase="zero")
TALK = [
    Contender(method, contrastive, "zero" if method == "erasure" else None)
    for method in ("erasure", "gradient-norm", "input-x-gradient")
    for contrastive in (True, False)
]
# Ferrando et al. (2023) leave out two of the paradigms.
NINE = [paradigm for paradigm in blimp.PARADIGMS if "plural_subject_verb" not in paradigm]


def report(model: str, contenders: list[Contender], data: str | None, unit: str = "word"):
    """On the pairs that all of `contenders` have scores for; None if a paradigm has none."""
    rows = []
    for paradigm in blimp.PARADIGMS:
        stored = blimp.stored(model, paradigm)
        series = [stored.get((each, unit), {}) for each in contenders]
        usable = {
            p: c for p, c in blimp.cases(paradigm, data).items() if all(p in s for s in series)
        }
        if not usable:
            return None
        for pair, case in usable.items():
            first, text = series[0][pair], case.question["input"]
            units = [Unit(0, start, end, text[start:end]) for start, end in first["spans"]]
            scores = [np.array(each[pair]["scores"]) for each in series]
            rows.append(alignment.judge(case, units, first["margin"], scores))
    info = ModelInfo(blimp.MODELS[model], "causal-lm")
    return alignment.report(rows, contenders, model=info, unit=unit)


def cell(estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}.3f} ±{estimate.high - estimate.value:.3f}"


def compare(model: str, contender: Contender, data: str | None, unit: str = "word") -> None:
    if (found := report(model, [contender, ERASURE], data, unit)) is None:
        return
    found.save(blimp.OUT / f"{model} {contender.name} {unit}.json".replace(" ", "-"))
    print(f"\n{model}, {contender.name}, {unit} level, {len(found.lines):,} pairs")
    sets = {"all 11": blimp.PARADIGMS, "search 5": blimp.SEARCH, "held-out 6": blimp.HELD_OUT}
    sets |= {"Ferrando's 9": NINE} if unit == "token" else {p: [p] for p in blimp.PARADIGMS}
    for title, groups in sets.items():
        means = ", ".join(f"{n} {cell(found.mean(n, groups=groups))}" for n in found.names)
        gain = found.mean(contender.name, less=ERASURE.name, groups=groups)
        print(f"  {title}: {means}; gain {cell(gain, '+')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    data = parser.parse_args().data

    if talk := report("gpt2", TALK, data):
        talk.save(blimp.OUT / "gpt2-talk.json")
        ran = sum(len(blimp.stored("gpt2", p)[TALK[-1], "word"]) for p in blimp.PARADIGMS)
        print(f"{ran:,} pairs ran.\n{talk}\n\nMRR over the plain form")
        subsets = {"right": talk.margins > 0, "wrong": talk.margins <= 0}
        subsets |= {f"distance {n}": talk.distances == n for n in (1, 2, 3)}
        subsets["distance 4+"] = talk.distances >= 4
        for title, rows in subsets.items():
            gains = (talk.mean(c.name, less=f"plain {c.name}", rows=rows) for c in TALK[::2])
            print(
                f"  {title}:",
                *(f"{c.method} {cell(g, '+')}" for c, g in zip(TALK[::2], gains, strict=True)),
            )

    defaults = [Contender("erasure", form, "delete") for form in (True, False)]
    if found := report("gpt2", [*defaults, Contender("erase-and-swap", erase="delete")], data):
        found.save(blimp.OUT / "gpt2-defaults.json")
        print(f"\nBy the default operator, {len(found.lines):,} pairs")
        for name in found.names:
            gain = found.mean(name, less=found.names[0])
            print(f"  {name}: {cell(found.mean(name))}; less erasure's {cell(gain, '+')}")

    swap = Contender("erase-and-swap", erase="zero")
    others = [Contender("erasure", erase=erase) for erase in ("delete", "attention")]
    for model in blimp.MODELS:
        for contender in (swap, Contender("shapley", erase="zero"), *others):
            compare(model, contender, data)
    compare("gpt2", swap, data, "token")
    print(datasets.credit("blimp"), datasets.credit("blimp_evidence"), sep="\n")


if __name__ == "__main__":
    main()
