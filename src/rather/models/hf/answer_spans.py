"""Extractive question answering. A span's score is its start logit plus its end logit."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import regex
import torch
from torch import Tensor

from rather.core import units
from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.outcomes import Fact, Foil
from rather.core.question import Question
from rather.core.units import Unit
from rather.models.backend import Choice, Query, Sides, clash
from rather.models.events import Contrast, columns
from rather.models.hf.backend import NetworkBackend, row_of
from rather.models.hf.engine import forward
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Lookup, Probe
from rather.models.readout import Values, Want
from rather.models.text.alignment import Alignment
from rather.models.text.encoding import Encoded, fit

NO_ANSWER = "no answer"
# The most tokens in a span that the model chooses.
_LONGEST = 30
_PASSAGE = 1
_INSIDE_A_WORD = regex.compile(rf"(?<=[^\W{units.UNSPACED}])[^\W{units.UNSPACED}]|\p{{M}}")
# At each token: its start and end logits, and the log-sum-exp of each over all tokens.
_COLUMNS = np.arange(4)


class AnswerSpans(NetworkBackend):
    """Column 0 is "no answer", which is read at the first token. Each mark has a later one."""

    reads = frozenset(["truncate"])
    inputs = frozenset(["pair"])

    def __init__(
        self, model: Any, tokenizer: Any, info: ModelInfo, batch_tokens: int | None = None
    ) -> None:
        super().__init__(model, tokenizer, info)
        self.prefer_masks()

        def call(model: Any, given: dict[str, Any]) -> Tensor:
            output = model(**given)
            both = torch.stack([output.start_logits, output.end_logits], dim=-1).float()
            seen = both.masked_fill(given["attention_mask"][..., None] == 0, -torch.inf)
            return torch.cat([both, seen.logsumexp(1, keepdim=True).expand_as(both)], dim=-1)

        self.network = Network(model, self.samples(), call=call, batch_tokens=batch_tokens)

    @property
    def hidden_states(self) -> None:
        return None

    def sample(self, question: Question) -> Encoded:
        return self.plain(question)

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question)
        if not question.paired:
            raise RatherError("This model finds an answer in a passage. Give (question, passage).")
        return fit(self.plain(question), self.limit, 0, self.as_the_tokenizer_cuts)

    def about(
        self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]
    ) -> Encoded:
        places = [self._occurrences(encoded, side) for side in (fact, *foils)]
        if any(len(spans) > 1 for spans in places):
            (logits,) = self._logits([encoded])

            def score(span: Unit) -> float:
                start, end = _ends(encoded, [span])[1]
                return float(logits[start, 0] + logits[end, 1])

            places = [sorted(spans, key=score, reverse=True) for spans in places]
        marks = tuple(spans[0] for spans in places if spans)
        return replace(encoded, question=replace(encoded.question, marks=marks))

    def sides(self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]) -> Sides:
        marks, ends = enumerate(encoded.question.marks, 1), _ends(encoded, encoded.question.marks)
        located = [
            next(marks) if self._occurrences(encoded, side) else (0, None)
            for side in (fact, *foils)
        ]
        pick, *others = (column for column, _ in located)
        name, *names = (mark.text if mark else NO_ANSWER for _, mark in located)
        for column, other in zip(others, names, strict=True):
            if ends[column] == ends[pick]:
                raise clash(name, other)
        return Sides(
            Contrast(columns([pick]), others, logit=((), pick)), name, names, (), [()] * len(foils)
        )

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        row, ends = row_of(encoded), _ends(encoded, encoded.question.marks)
        return [Lookup(row, at, _COLUMNS) for column in wants[0].columns for at in ends[column]]

    def combining(self, query: Query) -> Callable[[Tensor], Tensor]:
        def combine(values: Tensor) -> Tensor:
            table = values.view(-1, 2, len(_COLUMNS) + 1)
            return torch.cat([table[:, 0, 0] + table[:, 1, 1], table[0, :1, 2] + table[0, :1, 3]])

        return combine

    def choices(self, inputs: Sequence[Encoded], count: int) -> list[list[Choice]]:
        """Whole words, and spans that neither overlap nor repeat a better one."""
        return [
            _best(e, logits, count)[:count]
            for e, logits in zip(inputs, self._logits(inputs), strict=True)
        ]

    def same(self, choice: Choice, outcome: Fact | Choice) -> bool:
        other = outcome.text if isinstance(outcome, Choice) else str(outcome)
        text, other = choice.text.casefold(), other.strip().casefold()
        return bool(units.occurrences(text, other) or units.occurrences(other, text))

    def _logits(self, inputs: Sequence[Encoded]) -> Iterable[Values]:
        """[token, column] for each input."""
        rows = map(row_of, inputs)
        probes = (Probe([Lookup(row, n, _COLUMNS) for n in range(len(row.ids))]) for row in rows)
        return (
            logits.reshape(-1, len(_COLUMNS) + 1) for logits in forward.values(self.network, probes)
        )

    def _occurrences(self, encoded: Encoded, outcome: Foil | Choice) -> list[Unit]:
        """Where an outcome may stand in the passage; nowhere for "no answer"."""
        segments = encoded.question.segments
        if isinstance(outcome, Choice):
            return [Unit.of(segments, _PASSAGE, *outcome.ids)] if outcome.ids else []
        if not isinstance(outcome, str | int):
            raise RatherError(f"Give one phrase of the passage for each side, or {NO_ANSWER!r}.")
        if (phrase := str(outcome).strip()).casefold() == NO_ANSWER:
            return []
        passage, alignment = segments[_PASSAGE].text, Alignment(encoded)
        spans = units.occurrences(phrase, passage) or units.occurrences(
            phrase, passage, any_case=True
        )
        matches = [Unit.of(segments, _PASSAGE, *span) for span in spans]
        read = [
            u
            for u in matches
            if alignment.tokens(u) and not any(units.overlap(u, c) for c in encoded.cut)
        ]
        if not read:
            part = "the part of the passage that the model read" if matches else "the passage"
            raise RatherError(
                f"{phrase!r} is not in {part}. Copy its words, or give {NO_ANSWER!r}."
            )
        return read


def _ends(encoded: Encoded, spans: Sequence[Unit]) -> list[tuple[int, int]]:
    """The first and last token of "no answer", and then of each span."""
    alignment = Alignment(encoded)
    return [(0, 0), *((tokens[0], tokens[-1]) for tokens in map(alignment.tokens, spans))]


def _words(encoded: Encoded) -> list[Unit]:
    """The passage's tokens, joined where letters meet. So an answer may end at a hyphen."""
    segments, spans = encoded.question.segments, list[tuple[int, int]]()
    passage = segments[_PASSAGE].text
    places = (token.place for token in encoded.tokens if token.place)
    read = ((p.start, p.end) for p in places if p.segment == _PASSAGE and p.text.strip())
    for start, end in units.union(read):
        if spans and spans[-1][1] == start and _INSIDE_A_WORD.match(passage, start):
            start = spans.pop()[0]
        spans.append((start, end))
    return [Unit.of(segments, _PASSAGE, *span) for span in spans]


def _best(encoded: Encoded, logits: Values, count: int) -> list[Choice]:
    alignment, segments = Alignment(encoded), encoded.question.segments
    words = [(word, alignment.tokens(word)) for word in _words(encoded)]
    spans = [
        (
            float(logits[start[0], 0] + logits[end[-1], 1]),
            Unit.of(segments, _PASSAGE, first.start, last.end),
        )
        for n, (first, start) in enumerate(words)
        for last, end in words[n : n + _LONGEST]
        if end[-1] - start[0] < _LONGEST
    ]
    total, taken = float(logits[0, 2] + logits[0, 3]), list[Unit]()
    choices = [Choice(NO_ANSWER, math.exp(logits[0, 0] + logits[0, 1] - total))]
    for score, span in sorted(spans, reverse=True):
        if not any(units.overlap(span, prior) or span.text == prior.text for prior in taken):
            choices.append(Choice(span.text, math.exp(score - total), (span.start, span.end)))
            if len(taken := [*taken, span]) == count:
                break
    return sorted(choices, key=lambda choice: -choice.probability)
