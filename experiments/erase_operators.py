"""Which erasure operator finds the evidence best? `blimp_report` asks it of three more.

python -m experiments.erase_operators [CHECK ...] [--data FOLDER]

The checks are masked, classifier, pythia, source and prefix.
"""

import argparse
import itertools
from pathlib import Path

import rather
from experiments import blimp, datasets, translation
from experiments.blimp_report import cell
from rather.core.settings import ERASERS
from rather.tables import read_table

OUT = Path("out/erase_operators")
EACH = {"method": "erasure", "erase": ERASERS}
# For models that have no mask token.
UNMASKED = {"method": "erasure", "erase": ["zero", "delete", "attention"]}


def masked(data: str | None):
    model = rather.load("distilbert/distilbert-base-uncased")
    files = [blimp.file(paradigm, data) for paradigm in blimp.PARADIGMS]
    return rather.evaluate_alignment(model, files, plain=False, limit=10, **EACH)


def classifier(data: str | None):
    """Sentiment of MultiNLI's hypotheses, which are short sentences of many genres."""
    model = rather.load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    rows = itertools.islice(read_table(datasets.file("mnli", "dev_matched.jsonl", data)), 60)
    return rather.evaluate_faithfulness(model, [row.text("hypothesis") for row in rows], **EACH)


def pythia(data: str | None):
    model = rather.load("EleutherAI/pythia-160m")
    files = [blimp.file(paradigm, data) for paradigm in blimp.PARADIGMS]
    return rather.evaluate_alignment(model, files, plain=False, limit=40, bos=True, **UNMASKED)


def source(data: str | None):
    """The English words behind t5-small's lexical choices, for which no evidence is known."""
    examples = itertools.islice(translation.examples("lexical-choice", data), 0, None, 4)
    rows = [
        {"text": translation.TASK + english[1], "good": right, "bad": wrong}
        for english, _, right, wrong, _ in examples
    ]
    model = rather.load(translation.MODEL)
    return rather.evaluate_faithfulness(model, rows, segment="text", **UNMASKED)


def prefix(data: str | None):
    """The French words behind t5-small's pronouns."""
    examples = itertools.islice(translation.examples("anaphora", data), 0, None, 2)
    rows = [translation.row("anaphora", *each) for each in examples]
    model = rather.load(translation.MODEL)
    return rather.evaluate_alignment(model, rows, plain=False, segment="prefix", **UNMASKED)


def main() -> None:
    checks = {each.__name__: each for each in (masked, classifier, pythia, source, prefix)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--data")
    args = parser.parse_args()
    for name in args.checks:
        if not (path := OUT / f"{name}.json").exists():
            checks[name](args.data).save(path)
        report = rather.read(path)
        print(f"{report.model.name}: {report.METRICS[0]}, {len(report.lines)} rows")
        for each in report.names:
            lead = report.mean(each, less=report.names[0])
            print(f"  {each:22}{cell(report.mean(each))}, over the first {cell(lead, '+')}")


if __name__ == "__main__":
    main()
