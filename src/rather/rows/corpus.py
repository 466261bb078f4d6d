"""Running text: its commonest words, and seeded samples of what comes before a word."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Generic, TypeVar

import regex

from rather.core.errors import RatherError
from rather.core.options import DataOptions, note_of, only
from rather.core.question import Input, Question
from rather.core.settings import Settings
from rather.core.tally import Skipped
from rather.core.units import split
from rather.rows.pipeline import Rows
from rather.tables import read_examples

T = TypeVar("T")

_WIKITEXT = regex.compile(r" @[-,.]@ ")
_JOINS = [
    (regex.compile(pattern), joined)
    for pattern, joined in (
        (r"^(?:= )+(.*?)(?: =)+$", r"\1"),
        (r" @([-,.])@ ", r"\1"),
        (r'" ([^"]*?) "', r'"\1"'),
        (r"(?<=[(\[$£]) | (?=[.,;:!?%)\]]+(?:[\s\"]|$)|(?:'(?:s|d|m|t|ll|re|ve)|n't)\b)", ""),
        (r"(?<=s) '(?= )", "'"),
    )
]
# WikiText is recognised within this many lines.
_GLANCE = 200


def detokenised(line: str) -> str:
    """`line` as people write: "a guest @-@ starring role ." is "a guest-starring role."."""
    for pattern, joined in _JOINS:
        line = pattern.sub(joined, line)
    return line


def check_plain(settings: Settings) -> None:
    if settings.chat or settings.system is not None or settings.exact:
        raise RatherError(
            "A corpus is read as running text. Leave `chat`, `system` and `exact` out."
        )


class Sample(Generic[T]):
    """Up to `size` different items, in a random order that the order of arrival does not change."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed
        self._kept: dict[bytes, T] = {}

    def add(self, value: T) -> None:
        self._kept[hashlib.sha256(ascii((self._seed, value)).encode()).digest()] = value
        if len(self._kept) > 2 * self._size:
            self._kept = {key: self._kept[key] for key in sorted(self._kept)[: self._size]}

    def items(self) -> list[T]:
        return [self._kept[key] for key in sorted(self._kept)[: self._size]]


class Corpus:
    """The texts of any data file, streamed. Each line, and each half of a pair, stands alone."""

    def __init__(self, data: Any, detokenise: bool | None, options: Mapping[str, Any]) -> None:
        self.examples, note = read_examples(data, **only(DataOptions, options)), note_of(options)
        self.name = self.examples.table.name
        for guess in self.examples.notes:
            note(guess)
        skipped = Skipped(self.name)
        self.warnings = skipped.warnings(sum(1 for _ in Rows.read(self.examples).usable(skipped)))
        self.detokenise = bool(detokenise)
        if detokenise is None and any(map(_WIKITEXT.search, itertools.islice(self, _GLANCE))):
            self.detokenise = True
            note('Joined up "@-@" and spaced punctuation. To keep them, set `detokenise=False`.')

    def inputs(self) -> Iterator[Input]:
        return (example.input for example in self.examples if not example.problem)

    def __iter__(self) -> Iterator[str]:
        for given in self.inputs():
            for content in [given] if isinstance(given, str) else Question.of(given).texts:
                for line in filter(None, map(str.strip, content.split("\n"))):
                    yield detokenised(line) if self.detokenise else line

    def commonest(self, vocabulary: Collection[str]) -> dict[str, int]:
        """How often each word of `vocabulary` occurs, if it does, the most frequent first."""
        words = (line[start:end] for line in self for start, end in split(line, "word"))
        return dict(Counter(word for word in words if word in vocabulary).most_common())

    def contexts(
        self, words: Collection[str], count: int, *, least: int, most: int, seed: int
    ) -> Mapping[str, list[str]]:
        """For each word, up to `count` different texts that it follows after a space.

        Each is the end of what comes before in the line: `least` words or more, cut to `most`.
        """
        samples = {word: Sample[str](count, seed) for word in words}
        for line in self:
            spans = split(line, "word")
            for n, (start, end) in enumerate(spans[least:], least):
                if line[start:end] in samples and line[spans[n - 1][1] : start] == " ":
                    first = max(0, n - most)
                    while first and first < n - 1 and spans[first - 1][1] == spans[first][0]:
                        first += 1  # never begin with the comma or the bracket of a word
                    samples[line[start:end]].add(line[spans[first][0] : start - 1])
        return {word: sample.items() for word, sample in samples.items()}
