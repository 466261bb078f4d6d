"""What is known to decide a row: where a pair differs, a cell of evidence, or BLiMP's rules."""

import functools
import re
from collections.abc import Callable, Sequence
from os.path import commonprefix
from typing import Any, Literal, NamedTuple, TypeAlias

import regex

from rather.core import units
from rather.core.collection import records
from rather.core.errors import Outage, RatherError, require
from rather.core.units import Span
from rather.tables.cells import structured

_NAME_IT = "If the numbers are words, set `evidence_format='words'` or `evidence_format='mask'`."
Place: TypeAlias = tuple[int, int]
PIPELINE = "en_core_web_sm"
_SUBJECTS = ("nsubj", "nsubjpass")
# Offsets count characters; words are numbered from 0; a mask has 0 or 1 for each word.
EvidenceFormat: TypeAlias = Literal["offsets", "words", "mask", "phrases"]


class MinimalPair(NamedTuple):
    """The good sentence is `before + fact + after`."""

    before: str
    fact: str
    foil: str
    after: str

    @classmethod
    def of(cls, good: str, bad: str) -> "MinimalPair":
        """Cut at whole words, so that the outcomes run from the first difference to the last."""
        spans = [units.split(text, "word") for text in (good, bad)]
        words = [[text[a:b] for a, b in cut] for text, cut in zip((good, bad), spans, strict=True)]
        if words[0] == words[1]:
            raise RatherError("The two sentences have the same words. Change one.")
        # Each side keeps a word, so where one only adds words, both take in a neighbour.
        room = min(map(len, words)) - 1
        if room < 0:
            raise RatherError("One of the two sentences is empty. Fill it in.")
        lead = min(len(commonprefix(words)), room)
        trail = min(len(commonprefix([side[::-1] for side in words])), room - lead)
        (start, end), (first, last) = ((cut[lead][0], cut[-1 - trail][1]) for cut in spans)
        return cls(good[:start], good[start:end], bad[first:last], good[end:])

    @classmethod
    def marked(cls, good: str, prefix: str, fact: str, foil: str) -> "MinimalPair":
        """As BLiMP gives it: the good sentence, its prefix and the two words."""
        prefix, fact = prefix.rstrip(), fact.strip()
        start = len(good) - len(good[len(prefix) :].lstrip())
        if not (good.startswith(prefix) and good.startswith(fact, start)):
            raise RatherError("The prefix and the good word do not begin the sentence. Correct it.")
        return cls(good[:start], fact, foil.strip(), good[start + len(fact) :])


def evidence_spans(cell: Any, format: EvidenceFormat, texts: Sequence[str]) -> list[Span]:
    """`cell` is a list or a text. Words are counted through `texts`, one for each segment."""
    items: Any = _items(cell.strip(), format) if isinstance(cell, str) else cell
    items = records(items) if isinstance(items, dict) else items
    spans: Sequence[Span]
    if format == "offsets":
        spans = _offsets(items, texts)
    elif format == "phrases":
        if not all(isinstance(item, str) and item.strip() for item in items):
            raise RatherError("The evidence is not a list of phrases. Check `evidence_format`.")
        spans = [item.strip() for item in items]
    else:
        spans = _words(items, format, texts)
    if not spans:
        raise RatherError("The row has no evidence.")
    return list(spans)


def _items(cell: str, format: EvidenceFormat) -> Any:
    if (items := structured(cell)) is not cell:
        return items
    if format in ("words", "mask"):
        return re.findall(r"[^][\s,;(){}]+", cell)  # as a person types them
    return [cell] if cell else []


def _offsets(items: Sequence[Any], texts: Sequence[str]) -> list[Span]:
    if items and all(type(number) is int for number in items):
        # [0, 1, 1] is likelier a mask over words than a span of a segment.
        if len(items) != 2:
            raise RatherError(
                f"Evidence is a phrase, or a list of phrases or [start, end] spans. {_NAME_IT}"
            )
        if any(start < at < end for start, end in units.split(texts[0], "word") for at in items):
            raise RatherError(
                f"As [start, end] in characters, the evidence cuts a word. {_NAME_IT} "
                "If the cut is meant, write [[start, end]]."
            )
        items = [items]
    return [
        units.as_span(
            [s.get("segment", 0), s.get("start"), s.get("end")] if isinstance(s, dict) else s
        )
        for s in items
    ]


def _words(items: Sequence[Any], format: EvidenceFormat, texts: Sequence[str]) -> list[Span]:
    """A word is what stands between spaces, as in the data sets that mark words."""
    words = [
        (segment, *_unpunctuated(word))
        for segment, text in enumerate(texts)
        for word in re.finditer(r"\S+", text)
    ]
    numbers = list(map(_whole_number, items))
    if format == "mask":
        if not set(numbers) <= {0, 1} or len(numbers) not in (0, len(words)):
            raise RatherError("The mask must have a 0 or a 1 for each word between spaces.")
        numbers = [at for at, marked in enumerate(numbers) if marked]
    if any(at >= len(words) for at in numbers):
        raise RatherError("The evidence is past the last word. Count words between spaces, from 0.")
    return [words[at] for at in numbers]


def _whole_number(item: object) -> int:
    written = str(item).casefold().replace("true", "1").replace("false", "0")
    if not (number := re.fullmatch(r"([0-9]{1,9})(?:\.0*)?", written)):
        raise RatherError("The evidence is not a list of whole numbers. Check `evidence_format`.")
    return int(number[1])


def _unpunctuated(word: re.Match[str]) -> tuple[int, int]:
    """The comma of "film," is a unit of its own, and no evidence."""
    inner = [(a, b) for a, b in units.split(word[0], "word") if word[0][a].isalnum()]
    if not inner:
        return word.span()
    return word.start() + inner[0][0], word.start() + inner[-1][1]


class NoParser(Outage):
    """Everyone's fault, where any other error is one row's."""


def find_evidence(phenomenon: str, sentence: str, decision: int) -> Place:
    """Where the evidence stands in the grammatical `sentence`, before the character `decision`.

    `phenomenon` is BLiMP's `linguistics_term`.
    """
    if phenomenon not in _RULES:
        raise RatherError(f"No rule finds the evidence for {phenomenon!r}. Add an evidence column.")
    place = _RULES[phenomenon](sentence, decision)
    if place is None or place[1] > decision:
        raise RatherError("The rule found no evidence before the decision. Add an evidence column.")
    return place


def _last(pattern: str, sentence: str, decision: int) -> Place | None:
    match = regex.search(rf"(?r)\b(?:{pattern})\b", sentence[:decision])
    return match.span() if match else None


def _subject(sentence: str, decision: int) -> Place | None:
    """The subject of the clause: a verb agrees with it, and a reflexive refers to it."""
    for word in _heads(sentence, decision):
        for child in word.lefts:
            if child.dep_ in _SUBJECTS:
                return _place(child)
    return None


def _main_verb(sentence: str, decision: int) -> Place | None:
    verbs = (w for w in _heads(sentence, decision) if w.pos_ == "VERB" and w.idx < decision)
    return next(map(_place, verbs), None)


def _heads(sentence: str, decision: int) -> list[Any]:
    """The word at `decision`, its head, that one's head, and so on."""
    word = next((word for word in _parser()(sentence) if word.idx >= decision), None)
    return [] if word is None else [word, *word.ancestors]


def _place(word: Any) -> Place:
    return word.idx, word.idx + len(word.text)


@functools.cache
def _parser() -> Any:
    try:
        return require("spacy", "spacy").load(PIPELINE, exclude=["ner", "lemmatizer"])
    except RatherError as error:
        raise NoParser(str(error)) from error
    except OSError:
        raise NoParser(
            f"Finding this evidence needs a parser. Run: python -m spacy download {PIPELINE}"
        ) from None


_RULES: dict[str, Callable[[str, int], Place | None]] = {
    "anaphor_agreement": _subject,
    "argument_structure": _main_verb,
    "s-selection": _main_verb,
    "determiner_noun_agreement": functools.partial(_last, "(?i:this|that|these|those)"),
    "npi_licensing": functools.partial(_last, "Even"),
    "subject_verb_agreement": _subject,
}
