"""What the rows' prompts share: words that are no row's own, and parts that can be deleted."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from rather.core import units
from rather.core.question import Question
from rather.tables.posed import CONTROL, Place

# A part's text, with where it stands. A few-shot example in a chat has two places.
Parts: TypeAlias = dict[str, list[Place]]
_Gram: TypeAlias = tuple[str, ...]

# A text is shared if this many of the rows have it, so that an odd row changes nothing.
_NEARLY_ALL = 0.9
# Fewer different rows may have a word in common by chance.
_FEWEST = 5
_ROLES = ("system", "user", "assistant", "model")
_BEFORE_A_TURN = 16


class Frame:
    """The shared text of one task's `prompts`, each with the places that may be its own."""

    def __init__(self, prompts: Sequence[tuple[Question, Sequence[Place]]]) -> None:
        distinct = {tuple(word for word, _ in _words(*prompt)) for prompt in prompts}
        seen: dict[_Gram, Counter[int]] = defaultdict(Counter)
        for words in distinct:
            for gram, count in Counter([*zip(words), *itertools.pairwise(words)]).items():
                seen[gram][count] += 1
        # A template's words come equally often in every row, and a language's do not.
        self._grams = {
            gram
            for gram, counts in seen.items()
            if max(counts.values()) >= _NEARLY_ALL * len(distinct)
            and (len(distinct) >= _FEWEST or (len(gram) == 1 and gram[0].endswith(":")))
        }
        counts = Counter(
            text
            for question, fields in prompts
            for text in parts_of(question, self.own(question, fields))
        )
        self._parts = {text for text, rows in counts.items() if rows >= _NEARLY_ALL * len(prompts)}
        # Whether something besides the rows' own text differs, as examples that are drawn anew do.
        self.varies = len(counts) - len(self._parts) > len(prompts) / 2

    def own(self, question: Question, fields: Sequence[Place]) -> list[Place]:
        """The runs of the row's own words."""
        own: list[Place] = []
        for field in fields:
            placed = _words(question, [field])
            words = ["", *(word for word, _ in placed), ""]

            def is_shared(n: int, words: Sequence[str] = words) -> bool:
                grams = (words[n : n + 2], words[n + 1 : n + 2], words[n + 1 : n + 3])
                return any(tuple(gram) in self._grams for gram in grams)

            for shared, group in itertools.groupby(range(len(placed)), is_shared):
                run = [placed[n][1] for n in group]
                own += [] if shared else [(field[0], run[0][1], run[-1][2])]
        return own

    def parts(self, question: Question, own: Sequence[Place]) -> Parts:
        return {text: at for text, at in parts_of(question, own).items() if text in self._parts}


def _words(question: Question, fields: Sequence[Place]) -> list[tuple[str, Place]]:
    return [
        (word[0], (n, *word.span()))
        for n, start, end in fields
        for word in re.compile(r"\S+").finditer(question.segments[n].text, start, end)
    ]


def parts_of(question: Question, own: Sequence[Place]) -> Parts:
    """The lines that hold none of the row's own text, with each few-shot example as one."""
    texts, parts = question.texts, defaultdict[str, list[Place]](list)
    if not own:
        return {}
    (message, first, _), last = min(own), max(end for n, _, end in own if n == min(own)[0])
    text = texts[message]
    head = text.rfind("\n", 0, first) + 1
    opener, closer = text[head:first].strip(), CONTROL.split(text[last:])[0].strip()

    def add(*places: Place) -> None:
        parts["\n".join(texts[n][start:end] for n, start, end in places)] += places

    names = [segment.name for segment in question.segments]
    for n in range(message):
        if names[n : n + 2] == ["user", "assistant"]:
            add((n, 0, len(texts[n])), (n + 1, 0, len(texts[n + 1])))
        elif names[n] != "assistant":
            for span in _examples_and_lines(texts[n], opener, closer):
                add((n, *span))
    for span in _examples_and_lines(text[:head], opener, closer):
        add((message, *span))
    for start, end in _lines(text, head, len(text)):
        if not any(n == message and a < end and start < b for n, a, b in own):
            add((message, start, end))
    return dict(parts)


def _examples_and_lines(text: str, opener: str, closer: str) -> Iterator[tuple[int, int]]:
    """An example begins as the row's own text does. Or else it is a paragraph that ends so."""
    starts = []
    if CONTROL.search(text[-2 * _BEFORE_A_TURN :]):
        turn = re.escape(text[-_BEFORE_A_TURN:])
        starts = [match.end() for match in re.finditer(turn, text)][:-1]
    elif opener:
        starts = [match.start() for match in re.finditer(f"(?m)^{re.escape(opener)}", text)]
    if starts:
        yield from _lines(text, 0, starts[0])
        for start, end in itertools.pairwise([*starts, len(text)]):
            yield start, start + len(text[start:end].rstrip())
        return
    for start, end in units.split(text, "paragraph"):
        whole = closer and closer in text[start:end] and not CONTROL.search(text, start, end)
        yield from [(start, end)] if whole else _lines(text, start, end)


def _lines(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Without a chat template's own marks and roles."""
    bare = CONTROL.sub(lambda mark: "\n" * len(mark[0]), text[start:end])
    for low, high in units.split(bare, "line"):
        if bare[low:high] not in _ROLES:
            yield start + low, start + high


def without(question: Question, places: Sequence[Place], drop_empty: bool = False) -> Question:
    """With these places deleted. With `drop_empty`, so is a message that has nothing left."""
    texts = [
        units.delete(text, [place[1:] for place in places if place[0] == n])
        for n, text in enumerate(question.texts)
    ]
    edited, count = question.with_texts(texts), len(question.messages)
    kept = [n for n, text in enumerate(texts) if text.strip() or not drop_empty or n >= count - 1]
    return replace(
        edited,
        segments=tuple(edited.segments[n] for n in kept),
        messages=tuple(question.messages[n] for n in kept if n < count),
    )
