"""Rows from Python: DataFrames and iterables, copied once so that they can be read again."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rather.core.collection import attributes
from rather.core.errors import RatherError, first_line
from rather.core.outcomes import REST, AnyOf
from rather.tables.files import Spool, reading
from rather.tables.header import Header
from rather.tables.rows import MAX_DEPTH, TOO_DEEP, RowSource, TableRow, row_of, too_deep

_OUTCOME = "rather.outcome"


def jsonable(value: Any) -> Any:
    """A stand-in for a value that JSON lacks."""
    if value is REST:
        return {_OUTCOME: None}
    if isinstance(value, AnyOf):
        return {_OUTCOME: value.members}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if document := attributes(value):
        return document
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if vars(object)["__str__"] is type(value).__str__:
        # Its repr may hold an address, which would change the fingerprint from run to run.
        return {"type": type(value).__name__}
    return str(value)


def _revived(value: dict[str, Any]) -> Any:
    if _OUTCOME not in value:
        return value
    return REST if value[_OUTCOME] is None else AnyOf(tuple(value[_OUTCOME]))


def copied(rows: Iterable[TableRow]) -> RowSource:
    """A source that replays `rows` from a temporary file."""
    encode = json.JSONEncoder(default=jsonable).encode
    decode = json.JSONDecoder(object_hook=_revived).decode

    def encoded(row: TableRow) -> str:
        try:
            text = encode([row.line, row.cells, row.problem])
            if text.count("[") + text.count("{") <= MAX_DEPTH or not too_deep(row.cells):
                return text
            problem = TOO_DEEP
        except RecursionError:
            problem = TOO_DEEP
        except (TypeError, ValueError) as error:
            problem = f"The row cannot be stored ({first_line(error)}). Give plain values."
        return encode([row.line, {}, problem])

    spool = Spool()
    for row in rows:
        data = encoded(row).encode() + b"\n"
        try:
            spool.file.write(data)
        except OSError as error:
            raise RatherError(f"Cannot copy the rows: {error.strerror}. Set TMPDIR.") from None

    def replay() -> Iterator[TableRow]:
        with reading("the copied rows"), spool.open() as stream:
            for line in stream:
                yield TableRow(*decode(line.decode()))

    return RowSource(replay)


def read_items(items: Iterable[object]) -> RowSource:
    return copied(row_of(line, _named(row)) for line, row in enumerate(items, 1))


def _named(row: Any) -> object:
    return row._asdict() if hasattr(row, "_asdict") else row


def read_frame(frame: Any) -> RowSource:
    """A pandas or Polars DataFrame. A pandas index that has a name is a column too."""
    if hasattr(frame, "iter_rows"):
        cells = frame.iter_rows()
    else:
        if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
            frame = frame.reset_index(levels)
        cells = frame.itertuples(index=False, name=None)
    columns = Header(0, [str(name).strip() for name in frame.columns], 0).columns
    source = copied(
        TableRow(line, dict(zip(columns, row, strict=True))) for line, row in enumerate(cells, 1)
    )
    source.columns = columns
    return source
