"""One row of an `errors` run: on its way to the model, and as it is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.outcomes import AnyOf
from rather.core.question import Question
from rather.core.settings import Settings
from rather.features.errors.result import Mistake, Option, Slice
from rather.jobs import Item
from rather.rows.pipeline import Rows
from rather.tables import Example, Examples, LabelMap
from rather.tables.rows import cell_text

_MOST_COLUMNS, _LONGEST_VALUE = 50, 60
# Passes beyond the explanation's own: two greedy steps, and putting a word back.
FLIP_BUDGET = 20


@dataclass(frozen=True)
class About:
    """What the manifest keeps for the report."""

    data: str
    notes: tuple[str, ...]
    columns: dict[str, str]
    mapping: LabelMap
    options: Settings
    # For rows with their own choices. `mismatch` is why the model may not be a log's.
    choices: bool = False
    normalise: bool = False
    mismatch: str = ""


def items(examples: Examples, mapping: LabelMap, ranking: bool = False) -> Iterator[Item]:
    """Only a labelled row has a question. Its "gold" is its label's position."""
    others = [name for name in examples.table.columns if name not in examples.roles.values()]

    def item(example: Example) -> Item:
        question: dict[str, Any] = {"input": example.input}
        if ranking:
            question["rivals"] = _rivals(example)
        if (gold := 0 if ranking else mapping.index(example.label)) is None:
            return Item({})
        cells = groupable({name: example.row.cells.get(name) for name in others})
        known = {"texts": _texts(example, ranking), "cells": cells}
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


def groupable(cells: Mapping[str, Any]) -> dict[str, str]:
    """The cells that could name a group of rows."""
    plain = (c for c in list(cells)[:_MOST_COLUMNS] if isinstance(cells[c], str | int | float))
    texts = {column: (cell_text(cells[column], column) or "").strip() for column in plain}
    return {column: text for column, text in texts.items() if 0 < len(text) <= _LONGEST_VALUE}


def mistake_of(record: Mapping[str, Any], slices: Sequence[Slice], names: Sequence[str]) -> Mistake:
    """`slices` are those that it is in."""
    choices = record.get("choices", {"texts": (), "scores": ()})
    options = (
        Option(text, score, n in choices["gold"], n == choices["picked"])
        for n, (text, score) in enumerate(zip(choices["texts"], choices["scores"], strict=True))
    )
    return Mistake(
        index=record["index"],
        line=record["line"],
        id=record.get("id"),
        explanation=Explanation.from_dict(record["explanation"], f"Row {record['index']}"),
        options=tuple(options),
        # A benchmark's mistakes are taken for the model's.
        systematic="logged_right" in record or any(slice_.systematic for slice_ in slices),
        choices=len(names),
    )
