"""Rankers, answer spans and tags, each beside its margin from plain forward passes."""

import functools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

import rather
from tests import tiny

TAGS = ["O", "B-PER", "I-PER", "B-LOC"]
QUERY, FACT, FOIL = "the dog", "a Dog is here", "the cat is a dog"


def save_embedder(folder):
    """As sentence-transformers 2 wrote it, which is how most checkpoints on the hub still are."""
    tiny.save(folder, "bert", "encoder")
    listed = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")]
    files = {
        "modules.json": [
            {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
            for path, kind in listed
        ],
        "1_Pooling/config.json": {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True},
    }
    for name, content in files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(json.dumps(content))
    return folder


class Head(NamedTuple):
    """`rows` are what the tokenizer gets, and `margin` takes the network's output for each."""

    model: rather.Model
    network: torch.nn.Module
    question: dict
    rows: list
    margin: Callable


@functools.cache
def head(kind):
    ranked = {"input": QUERY, "fact": FACT, "foil": FOIL}
    pairs = [(QUERY, FACT), (QUERY, FOIL)]
    if kind == "embedder":
        with tempfile.TemporaryDirectory() as folder:
            model = rather.load(save_embedder(folder), task="ranker")

        def similarities(*outputs):
            query, fact, foil = (each.last_hidden_state.mean(1) for each in outputs)
            return (torch.cosine_similarity(query, fact) - torch.cosine_similarity(query, foil))[0]

        return Head(model, model.backend.model, ranked, [(QUERY,), (FACT,), (FOIL,)], similarities)
    if kind == "cross-encoder":
        network, tokenizer = tiny.build("bert", "classifier", labels=["LABEL_0"])
        model = rather.wrap(network, tokenizer, task="ranker")
        return Head(model, network, ranked, pairs, lambda a, b: (a.logits - b.logits)[0, 0])
    network, tokenizer = tiny.build("bert", kind, labels=TAGS)
    model = rather.wrap(network, tokenizer)
    if kind == "token-classifier":
        question = {"input": FOIL, "fact": "PER", "foil": "LOC", "at": "cat"}
        return Head(
            model,
            network,
            question,
            [(FOIL,)],
            lambda a: a.logits[0, 2, 1:3].logsumexp(0) - a.logits[0, 2, 3],
        )

    def spans(a):  # [CLS] the dog [SEP] the cat is a dog
        return a.start_logits[0, 4] + a.end_logits[0, 5] - a.start_logits[0, 8] - a.end_logits[0, 8]

    return Head(
        model, network, {"input": (QUERY, FOIL), "fact": "the cat", "foil": "dog"}, pairs[1:], spans
    )


def plain_margin(own, scales=None):
    """With each word's embedding multiplied by `scales[text][word]`. Every word is one token."""
    outputs, tokenizer = [], tiny.bert_tokenizer()
    for texts in own.rows:
        given = tokenizer(*texts, return_tensors="pt")
        embedded = own.network.get_input_embeddings()(given.pop("input_ids")).detach()
        if scales:
            one = torch.ones(1)
            each = torch.cat([one, *(part for text in texts for part in (scales[text], one))])
            embedded = embedded * each[:, None]
        outputs.append(own.network(inputs_embeds=embedded, **given))
    return own.margin(*outputs)
