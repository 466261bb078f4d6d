"""Options of the commands that read a data file."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from rather.flags.options import Group, option

DataName = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or plain lines; - or hf:NAME:SPLIT.",
    ),
]

_data = functools.partial(option, "Data file")


def column(what: str) -> Any:
    return _data(f"The column of {what}.", metavar="NAME")


@dataclass(frozen=True)
class Reading(Group):
    """How a file is read into a table."""

    format: Annotated[str | None, _data("csv, tsv, json, jsonl, parquet, xlsx or lines.")] = None
    encoding: Annotated[str | None, _data("Such as cp1251. Default: detected.")] = None
    sheet: Annotated[str | None, _data("The sheet of a workbook.")] = None
    header: Annotated[bool, _data("Whether a row names the columns.")] = True


@dataclass(frozen=True)
class Data(Reading):
    """The same, and which column holds what. By default each is found by its usual names."""

    text_column: Annotated[str | None, column("texts")] = None
    text_pair_column: Annotated[str | None, column("second texts")] = None
    messages_column: Annotated[str | None, column("chats")] = None
    prefix_column: Annotated[str | None, column("the model's output so far")] = None
    fact_column: Annotated[str | None, column("facts")] = None
    foil_column: Annotated[str | None, column("foils")] = None
    label_column: Annotated[str | None, column("gold labels")] = None
    id_column: Annotated[str | None, column("row ids")] = None
