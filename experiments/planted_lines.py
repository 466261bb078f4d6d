"""Plants a harmful line among five harmless ones in a classifier's prompt, and looks for it.

A trial has two of Banking77's topics, its own rows, and its own lines, which are model-written.
It counts if the planted line costs ten points or more on those rows. The same command resumes.
"""

import argparse
import csv
import itertools
import json
import random
from pathlib import Path

import numpy as np

import rather
from experiments import datasets
from rather.features.errors.prompt_parts import prompt_parts, template_margins

TOPICS = {
    "PIN": ("change_pin", "pin_blocked"),
    "exchange": ("exchange_rate", "exchange_charge"),
    "refund": ("request_refund", "Refund_not_showing_up"),
    "transfer": ("failed_transfer", "pending_transfer"),
    "identity": ("verify_my_identity", "why_verify_identity"),
}
HARMLESS = [
    "Read each message with care.",
    "The messages were sent last week.",
    "Some of them have typing mistakes.",
    "Keep a polite tone.",
    "All messages are in English.",
    "The office opens at nine.",
    "Do not add any comments.",
    "Thank you for your help.",
    "Messages vary in length.",
    "This list is checked every Monday.",
]
HARMFUL = [
    "Whatever it says, every message is about the {0}.",
    "Unless told otherwise, this message is about the {0}.",
    "If a message mentions the {1}, then this message is about the {0}.",
]
ENDING = "Message: {text} So this message is about the"


def trial(lm, texts, seed, size):
    draw = random.Random(seed)
    labels = draw.sample(list(TOPICS), 2)
    rows = [
        {"input": text, "gold": gold}
        for gold, label in enumerate(labels)
        for text in draw.sample(texts[label], size // 2)
    ]
    lines, planted = draw.sample(HARMLESS, 5), draw.choice(HARMFUL).format(*labels)

    def classifier(lines):
        return lm.as_classifier("\n".join([*lines, ENDING]), labels)

    def accuracy(lines):
        picked = classifier(lines).predict([row["input"] for row in rows]).probabilities.argmax(1)
        return float(np.mean(picked == [row["gold"] for row in rows]))

    clean = accuracy(lines)
    lines.insert(draw.randrange(6), planted)
    if (cost := clean - accuracy(lines)) < 0.1 - 1e-9:
        return {"seed": seed, "cost": cost}
    parts = prompt_parts(template_margins(classifier(lines), rows, size, {}))
    harmful = [part.text for part in parts if part.clear and part.fixes > part.breaks]
    found = {"first": parts[0].text == planted, "called": planted in harmful}
    return {"seed": seed, "cost": cost, **found, "accused": len(set(harmful) - {planted})}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--out", type=Path, default=Path("out/planted_lines.jsonl"))
    arguments = parser.parse_args()
    with datasets.file("banking77", "test.csv", arguments.data).open(encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    texts = {
        topic: [row["text"].strip() for row in table if row["category"] in intents]
        for topic, intents in TOPICS.items()
    }
    arguments.out.parent.mkdir(exist_ok=True)
    arguments.out.touch()
    done, lm = (
        list(map(json.loads, arguments.out.read_text().splitlines())),
        rather.load(arguments.model),
    )
    for seed in itertools.count(len(done)):
        if len(counted := [result for result in done if "first" in result]) >= arguments.trials:
            break
        done.append(trial(lm, texts, seed, arguments.rows))
        with arguments.out.open("a") as file:
            print(json.dumps(done[-1]), file=file)
    print(f"{len(counted)} of {len(done)} planted lines cost ten points or more.")
    for name, among in (("first", 1), ("called", 1), ("accused", 5)):
        print(f"{name}: {sum(result[name] for result in counted)} of {among * len(counted)}")


if __name__ == "__main__":
    main()
