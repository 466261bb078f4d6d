"""The reader's keywords, for functions that pass them on with `**options: Unpack[...]`."""

from collections.abc import Callable
from typing import Literal, TypeAlias, TypedDict

FileFormat: TypeAlias = Literal["csv", "tsv", "json", "jsonl", "parquet", "xlsx", "lines"]


class FileOptions(TypedDict, total=False):
    """How a file is read into rows.

    Attributes:
        format: By default it comes from the file's name or content.
        encoding: Such as "cp1251". UTF-8, UTF-16 and Windows-1252 are detected.
        sheet: The sheet of a workbook. By default, the one with the most usual column names.
        header: False if no row names the columns, which are then "column 1", "column 2"...
    """

    format: FileFormat | None
    encoding: str | None
    sheet: str | None
    header: bool


class DocumentOptions(FileOptions, total=False):
    """The same, for documents.

    Attributes:
        text_column: The documents' texts. By default they are found by the usual names.
        note: Hears each guess that is made about the files.
    """

    text_column: str | None
    note: Callable[[str], None]


class DataOptions(FileOptions, total=False):
    """The same, and which column holds what. None looks for the usual names; "" uses no column.

    Attributes:
        text_column: The texts.
        text_pair_column: The second text of each pair.
        messages_column: Chats, as lists of messages or as JSON.
        prefix_column: The model's output so far.
        fact_column: The outcomes to explain.
        foil_column: Their alternatives.
        label_column: The gold labels.
        id_column: The rows' ids.
    """

    text_column: str | None
    text_pair_column: str | None
    messages_column: str | None
    prefix_column: str | None
    fact_column: str | None
    foil_column: str | None
    label_column: str | None
    id_column: str | None


# Offsets count characters; words are numbered from 0; a mask has 0 or 1 for each word.
EvidenceFormat: TypeAlias = Literal["offsets", "words", "mask", "phrases"]


class CaseOptions(DataOptions, total=False):
    """The same, for data that may hold minimal pairs, groups or known evidence.

    Attributes:
        good_column: The right sentence of each minimal pair.
        bad_column: The wrong one.
        group_column: What results are broken down by.
        evidence_column: The part of the input that is known to decide.
    """

    good_column: str | None
    bad_column: str | None
    group_column: str | None
    evidence_column: str | None
