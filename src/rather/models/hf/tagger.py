"""Token classifiers, such as NER models. A word's tag is read at its first token."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import regex
import torch
import transformers
from torch import Tensor

from rather.core import progress, units
from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.outcomes import Fact, members
from rather.core.question import Question
from rather.models.backend import Choice
from rather.models.events import Step
from rather.models.hf.backend import NetworkBackend, row_of
from rather.models.hf.engine.limits import row_limit
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Lookup
from rather.models.hf.hub import loading
from rather.models.labels import LabelBackend, label_names
from rather.models.readout import Want
from rather.models.text.alignment import Alignment
from rather.models.text.encoding import Encoded, fit, from_the_start

_POSITION = regex.compile(r"^[BIESLU][-_](?=.)")
_PERSON = ("PER", "PERSON")


class Tagger(NetworkBackend, LabelBackend):
    """PER stands for the group of B-PER and I-PER, and the model chooses among such groups."""

    reads = frozenset(("at", "truncate"))

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        info: ModelInfo,
        batch_tokens: int | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        super().__init__(model, tokenizer, info)
        saved = [model.config.id2label[n] for n in range(model.config.num_labels)]
        self.labels = label_names(saved if labels is None else labels, len(saved))
        self.prefer_masks()

        def call(model: Any, given: dict[str, Any]) -> Tensor:
            logits = model(**given).logits.float()
            return torch.cat([logits.log_softmax(-1), logits], dim=-1)

        self.network = Network(model, self.samples(), call=call, batch_tokens=batch_tokens)

    @property
    def hidden_states(self) -> None:
        return None

    def sample(self, question: Question) -> Encoded:
        return self.plain(question)

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question)
        if not question.marks:
            if question.settings.at is None:
                raise RatherError("A tagger tags each word. Name the one to explain with `at`.")
            span = units.find_word(question.texts[0], question.settings.at, "text")
            question = replace(question, marks=(units.Unit.of(question.segments, 0, *span),))
        encoded = self.plain(question)
        at = self._position(encoded)
        return fit(
            encoded, self.limit, 0, lambda e: sorted(from_the_start(e), key=lambda n: -abs(n - at))
        )

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        return [Lookup(row_of(encoded), self._position(encoded), want.columns) for want in wants]

    def logit(self, encoded: Encoded, label: int) -> Step:
        return (), len(self.labels) + label

    def choices(self, inputs: Sequence[Encoded], count: int) -> list[list[Choice]]:
        ranked = []
        for row in self.log_probabilities(inputs):
            choices = (
                Choice(name, math.exp(np.logaddexp.reduce(row[tags])))
                for name, tags in self._groups.items()
            )
            ranked.append(sorted(choices, key=lambda choice: -choice.probability)[:count])
        return ranked

    def same(self, choice: Choice, outcome: Fact | Choice) -> bool:
        return not set(self.indices(choice)).isdisjoint(self.indices(outcome))

    def indices(self, outcome: Fact | Choice) -> list[int]:
        groups = {name.casefold(): tags for name, tags in self._groups.items()}
        names = (outcome.text,) if isinstance(outcome, Choice) else members(outcome)
        matched = (groups.get(str(name).strip().casefold()) or [self.index(name)] for name in names)
        return list(dict.fromkeys(n for tags in matched for n in tags))

    def name(self, indices: Sequence[int]) -> str:
        whole = (name for name, tags in self._groups.items() if tags == sorted(indices))
        return next(whole, None) or super().name(indices)

    @property
    def _groups(self) -> dict[str, list[int]]:
        groups: dict[str, list[int]] = {}
        for n, label in enumerate(self.labels):
            groups.setdefault(_POSITION.sub("", label), []).append(n)
        return groups

    def _position(self, encoded: Encoded) -> int:
        if not (tokens := Alignment(encoded).tokens(*encoded.question.marks)):
            raise RatherError("The model reads no token of that word. Name another with `at`.")
        return tokens[0]


def person_names(name: str, texts: Sequence[str]) -> Iterator[list[tuple[int, int]]]:
    """For each text, the (start, end) of every name. A long text is read in overlapping parts."""
    with loading(name):
        tagger: Any = transformers.pipeline(
            "token-classification",
            name,
            aggregation_strategy="first",
            model_kwargs={"use_safetensors": True},
        )
    tags = {tag.rpartition("-")[2].upper() for tag in tagger.model.config.id2label.values()}
    if not tags & set(_PERSON) or not tagger.tokenizer.is_fast:
        raise RatherError(f"{name} cannot mark people. Use a NER model with a PER or PERSON tag.")
    limit = tagger.tokenizer.model_max_length = row_limit(tagger.model, tagger.tokenizer) or 512
    progress.expect(len(texts))
    for text in texts:
        entities = tagger(text, stride=limit // 8) if text.strip() else []
        progress.advance(1)
        yield [(e["start"], e["end"]) for e in entities if e["entity_group"].upper() in _PERSON]
