"""A cell of known evidence, in any of the ways that data sets write it, as spans of the input."""

import re
from collections.abc import Sequence
from typing import Any

from rather.core import units
from rather.core.collection import records
from rather.core.errors import RatherError
from rather.core.units import Span
from rather.tables.cells import structured
from rather.tables.options import EvidenceFormat

_NAME_IT = "If the numbers are words, set `evidence_format='words'` or `evidence_format='mask'`."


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
