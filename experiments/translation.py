"""Context in translation: t5-small on the English-French pairs of Bawden et al. (2018).

python -m experiments.translation [--data FOLDER]

Each example has twins whose French context calls for the other translation. The words of its own
context that theirs lack serve as the evidence.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import rather
from experiments import datasets
from rather.core.question import Question
from rather.core.units import split
from rather.models.asking import decide
from rather.models.decision import score_unedited

MODEL = "google-t5/t5-small"
TASK = "translate English to French: "
OUT = Path("out/translation")
METHODS = ["erasure"]


def examples(name: str, data: str | None):
    """(English sentences, French context, right sentence, wrong sentence, the twins' contexts)."""
    blocks = json.loads(datasets.file("discevalmt", f"{name}.json", data).read_text("utf-8"))
    for block in blocks.values():
        own = block.get("examples") or [{"src": block["src"], "trg": t} for t in block["trg"]]
        rights = [each["trg"].get("correct") or each["trg"]["semi-correct"] for each in own]
        for each, right in zip(own, rights, strict=True):
            # Twins call for the other gender, or else are simply the block's other example.
            kinds = [other["trg"].get("type", str(n))[0] for n, other in enumerate(own)]
            kind = kinds[own.index(each)]
            twins = " ".join(fr for (fr, _), k in zip(rights, kinds, strict=True) if k != kind)
            yield each["src"], *right, each["trg"]["incorrect"][1], twins


def accuracy(model, questions) -> float:
    score_unedited(decisions := decide(model.backend, [Question.of(*each) for each in questions]))
    return np.mean([decision.margins[0] > 0 for decision in decisions])


def row(name, source, context, right, wrong, twin) -> dict:
    shared = {twin[start:end] for start, end in split(twin, "word")}
    return {
        "text": TASK + " ".join(source),
        "good": f"{context} {right}",
        "bad": f"{context} {wrong}",
        "evidence": [[1, a, b] for a, b in split(context, "word") if context[a:b] not in shared],
        "group": name,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    data = parser.parse_args().data
    model = rather.load(MODEL)

    source = TASK + "I like my old notebook better than my new notebook."
    asked = {"fact": "carnet", "foil": "ordinateur", "erase": "zero"}
    asked["prefix"] = "J'aime mieux mon ancien carnet que mon nouveau"
    both = rather.stack(model.explain(source, **asked, contrastive=c) for c in (True, False))
    both.save(OUT / "carnet.html")
    print(both)

    rows = []
    for name in ("anaphora", "lexical-choice"):
        own = list(examples(name, data))
        read = [(TASK + " ".join(en), right, wrong, fr) for en, fr, right, wrong, _ in own]
        alone = [(TASK + en[1], right, wrong) for en, _, right, wrong, _ in own]
        print(
            f"{name}: {accuracy(model, read):.1%} of {len(own)} right with the sentence before, "
            f"{accuracy(model, alone):.1%} without",
            flush=True,
        )
        rows += [row(name, *each) for each in own]

    if not (path := OUT / "alignment.json").exists():
        options = {"method": METHODS, "erase": "zero", "segment": "prefix"}
        rather.evaluate_alignment(model, rows, **options).save(path)
    print(rather.read(path), datasets.credit("discevalmt"), sep="\n")


if __name__ == "__main__":
    main()
