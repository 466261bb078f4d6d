"""A classifier with a planted fault, and data on which it shows."""

import random

import numpy as np

import rather

LABELS = ("sport", "money", "food")
# Words add to a label's logit. The fault: "bank" outweighs everything, even by a river.
WEIGHTS = {"goal": (0, 2), "loan": (1, 2), "bank": (1, 5), "soup": (2, 2), "stew": (2, 2)}
FILLER = "the a we saw then near old my big red new day was it so very".split()  # noqa: SIM905


def predict(texts):
    logits = np.zeros((len(texts), len(LABELS)))
    for row, text in zip(logits, texts, strict=True):
        words = (text if isinstance(text, str) else " ".join(text)).lower().split()
        for word in words:
            label, weight = WEIGHTS.get(word, (0, 0))
            row[label] += weight
    odds = np.exp(logits)
    return odds / odds.sum(1, keepdims=True)


def model(labels=LABELS):
    return rather.wrap(predict, labels=labels)


def rows(seed=0):
    """90 right; 12 sport rows that "bank" spoils; 2 that "soup" spoils; 1 with a wrong label."""
    shuffler = random.Random(seed)

    def row(label, *words):
        words = [*words, *shuffler.sample(FILLER, 6)]
        return {"text": " ".join(shuffler.sample(words, len(words))), "label": label}

    right = zip(LABELS, ("goal", "loan", "soup"), strict=True)
    return [
        *(row(label, word) for label, word in right for _ in range(30)),
        *(row("sport", "goal", "bank") for _ in range(12)),
        *(row("money", "loan", "soup", "stew") for _ in range(2)),
        row("sport", "soup", "stew", "soup", "stew", "soup"),
    ]
