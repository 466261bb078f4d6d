"""What all rankers share: the outcomes are two texts, which are a part of the input."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rather.core import progress
from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.outcomes import AnyOf, Fact, Foil
from rather.core.question import MAX_CHARACTERS, Question
from rather.core.units import Segment
from rather.models.backend import Backend, Choice, Query, Sides
from rather.models.events import Contrast, columns
from rather.models.function import BATCH, called, numbers
from rather.models.readout import Plan, Scores, Values, Want
from rather.models.text.encoding import Encoded

_TWO_TEXTS = "A ranker compares two texts. Give one as the `fact` and one as the `foil`."


class Ranker(Backend):
    """Column 0 is the fact's score, and column 1 the foil's."""

    reads = frozenset(["tie_shared"])
    inputs, scalars = frozenset(["rivals"]), ("margin",)

    @abstractmethod
    def read(self, question: Question) -> Encoded:
        """Like `encode`, for a question whose last two segments are the texts."""

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question, *self.reads & {"chat"})  # the options may bring a template
        return self.read(question) if question.rivals else Encoded(question)

    def about(
        self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]
    ) -> Encoded:
        given = (self._best(encoded.question, side) for side in (fact, *foils))
        texts = [side for side in given if isinstance(side, str)]
        if len(texts) != 2 or len(foils) != 1:
            raise RatherError(_TWO_TEXTS)
        if not all(text.strip() for text in texts):
            raise RatherError("One of the two texts is empty. Give it some words.")
        if texts[0].split() == texts[1].split():
            raise RatherError("The fact and the foil are the same text. Give two different ones.")
        if sum(map(len, texts)) > MAX_CHARACTERS:
            raise RatherError(f"The texts have over {MAX_CHARACTERS:,} characters. Shorten them.")
        segments = (*encoded.question.segments, *map(Segment, ("fact", "foil"), texts))
        return self.encode(replace(encoded.question, segments=segments, rivals=True))

    def sides(self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]) -> Sides:
        contrast = Contrast(columns([0]), [1], logit=((), 0))
        return Sides(contrast, encoded.question.texts[-2], encoded.question.texts[-1:], (), [()])

    def alone(self, question: Question, text: str) -> Encoded:
        """The query with one text, for `score_each`. Equal rows are computed once."""
        segments = (*question.segments, Segment("fact", text), Segment("foil", text))
        return self.encode(replace(question, segments=segments, rivals=True))

    def score_each(self, inputs: Sequence[Encoded]) -> Scores:
        progress.expect(len(inputs))
        plan = Plan([Want((), np.array([0]))], False)
        return np.array(
            [values[0] for values in self.values(Query(e, plan) for e in inputs)], float
        )

    def _best(self, question: Question, outcome: Foil | Choice) -> Foil | Choice:
        """A group of texts ranks where its best one does."""
        if not isinstance(outcome, AnyOf):
            return outcome
        inputs = [self.alone(question, str(text)) for text in outcome.members]
        return outcome.members[int(self.score_each(inputs).argmax())]

    def choices(self, inputs: Sequence[Encoded], count: int) -> list[list[Choice]]:
        raise RatherError(_TWO_TEXTS)

    def same(self, choice: Choice, outcome: Fact | Choice) -> bool:
        return choice.text == outcome


class FunctionRanker(Ranker):
    """Any function from a list of (query, text) pairs to their scores."""

    repeatable = False

    def __init__(self, function: Any) -> None:
        if not callable(function):
            raise RatherError("Give a function from a list of (query, text) pairs to their scores.")
        self._function = function
        name = getattr(function, "__qualname__", type(function).__name__)
        self.info = ModelInfo(name, "ranker", log_odds=False)

    def read(self, question: Question) -> Encoded:
        return Encoded(question)

    def values(self, queries: Iterable[Query]) -> Iterator[Values]:
        waiting = iter(queries)
        while batch := list(itertools.islice(waiting, BATCH)):
            asked = [query.encoded.question.texts for query in batch]
            pairs = list(dict.fromkeys((row[0], text) for row in asked for text in row[1:]))
            raw = numbers(called(self._function, pairs), "a score for each pair")
            if raw.shape not in ((len(pairs),), (len(pairs), 1)) or not np.isfinite(raw).all():
                raise RatherError("The function must return one finite score for each pair.")
            scores = dict(zip(pairs, raw.ravel(), strict=True))
            progress.advance(len(batch))
            for query, (first, *texts) in zip(batch, asked, strict=True):
                both = np.array([scores[first, text] for text in texts])
                yield np.append(both[query.plan.wants[0].columns], np.logaddexp(*both))
