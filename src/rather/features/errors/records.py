"""One row of an `errors` run: on its way to the model, and as it is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.outcomes import AnyOf
from rather.core.question import Question
from rather.core.settings import Settings
from rather.features.errors.result import Mistake, Slice
from rather.jobs import Item
from rather.rows.pipeline import Rows
from rather.tables import Example, Examples, LabelMap

_MOST_COLUMNS, _LONGEST_VALUE = 50, 60


@dataclass(frozen=True)
class About:
    """What the manifest keeps for the report."""

    data: str
    notes: tuple[str, ...]
    columns: dict[str, str]
    mapping: LabelMap
    options: Settings


def items(examples: Examples, mapping: LabelMap, ranking: bool = False) -> Iterator[Item]:
    """Only a labelled row has a question. Its "gold" is its label's position."""
    others = [name for name in examples.table.columns if name not in examples.roles.values()]

    def item(example: Example) -> Item:
        question: dict[str, Any] = {"input": example.input}
        if ranking:
            question["rivals"] = _rivals(example)
        if (gold := 0 if ranking else mapping.index(example.label)) is None:
            return Item({})
        known = {"texts": _texts(example, ranking), "cells": _values(example, others)}
        return Item(known, question | {"gold": gold})

    return Rows.read(examples).map(item).items()


def _rivals(example: Example) -> Any:
    if not (isinstance(example.fact, str | AnyOf) and isinstance(example.foil, str | AnyOf)):
        raise RatherError("The row needs a right text and a wrong one.")
    return [example.fact, example.foil]


def _texts(example: Example, ranking: bool) -> dict[str, str]:
    """By the names that a mistake's segments have. There a ranker's wrong text is the fact."""
    texts: dict[str, str] = {}
    for part in Question.of(example.input).segments:
        # In a chat, a role may speak more than once.
        texts[part.name] = f"{texts[part.name]}\n{part.text}" if part.name in texts else part.text
    return texts | ({"fact": str(example.foil), "foil": str(example.fact)} if ranking else {})


def _values(example: Example, columns: Sequence[str]) -> dict[str, str]:
    """The cells that could name a group of rows."""
    plain = (
        c
        for c in columns[:_MOST_COLUMNS]
        if isinstance(example.row.cells.get(c), str | int | float)
    )
    cells = {column: (example.row.text(column) or "").strip() for column in plain}
    return {column: text for column, text in cells.items() if 0 < len(text) <= _LONGEST_VALUE}


def mistake_of(record: Mapping[str, Any], slices: Sequence[Slice], names: Sequence[str]) -> Mistake:
    """`slices` are those that it is in."""
    return Mistake(
        index=record["index"],
        line=record["line"],
        id=record.get("id"),
        explanation=Explanation.from_dict(record["explanation"], f"Row {record['index']}"),
        systematic=any(slice_.systematic for slice_ in slices),
        choices=len(names),
    )
