"""A choice's log-likelihood, by one plain pass as benchmarks make it, and rows to try it on."""

import random

import torch

from tests import tiny

WORDS = [word for word in tiny.WORDS if len(word) > 2]


def likelihood(context, ending, architecture="gpt2"):
    network, tokenizer = tiny.parts(architecture, "causal-lm")
    start, ids = len(tokenizer(context).input_ids), tokenizer(context + ending).input_ids
    with torch.no_grad():
        table = network(torch.tensor([ids])).logits[0].log_softmax(-1)
    return sum(float(table[n - 1, ids[n]]) for n in range(start, len(ids)))


def rows(count, seed=0):
    draw = random.Random(seed)

    def text(least, most):
        return " ".join(draw.sample(WORDS, draw.randint(least, most)))

    made = []
    for n in range(count):
        choices = [f"{word} {text(0, 1)}".strip() for word in draw.sample(WORDS, 3)]
        made.append({"question": text(4, 4), "choices": choices, "gold": n % 3})
    return made
