"""Finds the whole words that a language model is likeliest to write next."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeAlias

import regex

from rather.core.units import WORD
from rather.models.backend import Choice
from rather.models.edits import Tokens
from rather.models.text.encoding import Encoded
from rather.models.text.spelling import Speller

MAX_WORD_TOKENS = 8
_WHOLE = regex.compile(rf" *{WORD}")
# Text that may go on: spaces, or a word, or either with a character whose bytes are incomplete.
_UNFINISHED = regex.compile(rf" *(?:{WORD}['’]?)?\ufffd?")

# After each input and context, so many of the likeliest tokens with their log-probabilities.
Likeliest: TypeAlias = Callable[
    [Iterable[tuple[Encoded, Tokens]], int], Iterator[list[tuple[int, float]]]
]


class Writer(Protocol):
    """What the search needs of a language model's backend."""

    speller: Speller
    first: Tokens

    def spare(self, encoded: Encoded) -> int | None: ...
    def offered(self, encoded: Encoded, word: Choice) -> Choice | None: ...


def likeliest_words(
    backend: Writer, likeliest: Likeliest, inputs: Sequence[Encoded], count: int
) -> list[list[Choice]]:
    """A beam search for each input, all in the same batches.

    A word has ended when the likeliest next token does not continue it. Its probability is that of
    its tokens, as everywhere else. Of words that differ only in case or spacing, the best is kept.
    """
    searches = [_WordSearch(backend, encoded, count) for encoded in inputs]
    while asked := [(search, start) for search in searches for start in search.take_beam()]:
        places = ((search.encoded, start.ids + backend.first) for search, start in asked)
        answers = likeliest(places, 3 * count + 8)
        for (search, start), following in zip(asked, answers, strict=True):
            search.extend(start, following)
    return [search.best() for search in searches]


class _WordSearch:
    def __init__(self, backend: Writer, encoded: Encoded, count: int) -> None:
        self.encoded = encoded
        self._backend = backend
        self._count = count
        spare = backend.spare(encoded)
        self._longest = MAX_WORD_TOKENS if spare is None else min(MAX_WORD_TOKENS, spare + 1)
        self._words: dict[str, Choice] = {}
        self._whole: dict[Tokens, Choice] = {}
        self._starts = [Choice("", 1.0)]

    def best(self) -> list[Choice]:
        return sorted(self._words.values(), key=lambda word: -word.probability)[: self._count]

    def take_beam(self) -> list[Choice]:
        """The likeliest starts of words that could still be among the best."""
        best = self.best()
        bar = best[-1].probability if len(best) == self._count else 0.0
        hopeful = [start for start in self._starts if start.probability > bar]
        self._starts = []
        return sorted(hopeful, key=lambda start: -start.probability)[: 2 * self._count + 2]

    def extend(self, start: Choice, following: list[tuple[int, float]]) -> None:
        if _WHOLE.fullmatch(start.text):
            self._whole[start.ids] = start
        # An apostrophe, or half a character, may turn out not to belong to the word before it.
        stems = (start.ids[:size] for size in range(len(start.ids), 0, -1))
        word = next((self._whole[ids] for ids in stems if ids in self._whole), None)
        for rank, (id_, log_probability) in enumerate(following):
            longer = self._choice((*start.ids, id_), start.probability * math.exp(log_probability))
            unfinished = _UNFINISHED.fullmatch(longer.text) is not None
            if unfinished and len(longer.ids) < self._longest:
                self._starts.append(longer)
            elif unfinished or word is None:
                self._keep(longer)
            elif rank == 0:
                self._keep(word)
                return

    def _choice(self, ids: Tokens, probability: float) -> Choice:
        speller = self._backend.speller
        text = speller.tokenizer.special.get(ids[0]) if len(ids) == 1 else None
        return Choice(text or speller.text(ids), probability, ids)

    def _keep(self, word: Choice) -> None:
        key = word.text.strip().casefold() or word.text
        better = key not in self._words or word.probability > self._words[key].probability
        if better and (offered := self._backend.offered(self.encoded, word)):
            self._words[key] = offered
