"""Models built so that their foils fall into known groups."""

import functools

import numpy as np
import torch

import rather
from tests import tiny

GROUPS = [
    {"dog", "cat", "house", "book", "film", "key"},
    {"good", "bad", "big", "red", "great", "positive"},
    {"stop", "go", "said", "walking", "barking", "crying"},
]
FOILS = sorted(set().union(*GROUPS))
TOPICS = {"money": "loan", "sport": "goal", "food": "soup"}


def lines(count=60):
    random = np.random.default_rng(0)
    return [f"{' '.join(random.choice(tiny.WORDS, 6))} she left" for _ in range(count)]


@functools.cache
def parts():
    """A GPT-2 whose output rows are a group's direction, and much else that no state ever meets.

    So the explanations show the groups, and the embeddings alone do not.
    """
    network, tokenizer = tiny.build("gpt2", "causal-lm", tie_word_embeddings=False)
    random = torch.Generator().manual_seed(0)
    with torch.no_grad():
        network.transformer.ln_f.weight[8:] = network.transformer.ln_f.bias[8:] = 0
        for group in GROUPS:
            shared = torch.randn(8, generator=random)
            for word in sorted(group):
                (id_,) = tokenizer(f" {word}").input_ids
                noise = torch.randn(16, generator=random)
                network.lm_head.weight[id_] = torch.cat([shared + 0.05 * noise[:8], 20 * noise[8:]])
    return network, tokenizer


def language_model():
    return rather.wrap(*parts())


def classifier(names=TOPICS):
    """Four labels for each topic, which one word holds back. "other" always wins."""

    def predict(texts):
        logits = np.array(
            [
                [1, *(-(n + 1) * text.count(cue) for cue in TOPICS.values() for n in range(4))]
                for text in texts
            ]
        )
        return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)

    return rather.wrap(predict, labels=["other", *(f"{t} {n}" for t in names for n in range(4))])


def texts(count=40, extra=""):
    random = np.random.default_rng(0)
    words = [*TOPICS.values(), "a", "the", "my", "new"]
    return [" ".join(random.permutation(words)) + extra for _ in range(count)]
