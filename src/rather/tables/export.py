"""Writes rows as CSV, JSON Lines or Parquet, a few at a time."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from rather.core.errors import RatherError, require
from rather.core.formats import PathLike, replacing

# Each column's type: int, float or str, a dict of types for an object, or [type] for a list.
Columns: TypeAlias = Mapping[str, Any]
Rows: TypeAlias = Iterable[Mapping[str, Any]]

# A spreadsheet that expects another separator starts a cell at a semicolon, tab or line break too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=(?:[^\S\t\r\n]|["\0\ufeff])*+[-=+@－＝＋＠])""")
_ROW_GROUP = 4096


def harmless(text: str) -> str:
    """`text` with an apostrophe wherever a spreadsheet could take what follows for a formula."""
    return _FORMULA.sub(r"\1'", text)


def export(path: PathLike, columns: Columns, rows: Rows) -> None:
    """Write `rows` in the format that the suffix of `path` names. A missing value is empty."""
    writers = {".csv": _csv, ".jsonl": _json_lines, ".parquet": _parquet}
    if (write := writers.get(Path(path).suffix.lower())) is None:
        raise RatherError(f"Cannot tell the format of {path}. Use .csv, .jsonl or .parquet.")
    with replacing(path) as scratch:
        write(scratch, columns, ({name: row.get(name) for name in columns} for row in rows))


def _csv(path: Path, columns: Columns, rows: Rows) -> None:
    def cell(value: object) -> object:
        if isinstance(value, list | dict):
            value = json.dumps(value, ensure_ascii=False) if value else None
        return harmless(value) if isinstance(value, str) else value

    # Without the byte-order mark, Excel reads UTF-8 as a Windows code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(map(cell, row.values()) for row in rows)


def _json_lines(path: Path, columns: Columns, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _parquet(path: Path, columns: Columns, rows: Rows) -> None:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")

    def arrow_type(kind: Any) -> Any:
        if isinstance(kind, list):
            return arrow.list_(arrow_type(kind[0]))
        if isinstance(kind, Mapping):
            return arrow.struct({name: arrow_type(inner) for name, inner in kind.items()})
        return {int: arrow.int64, float: arrow.float64, str: arrow.string, bool: arrow.bool_}[
            kind
        ]()

    schema, waiting = arrow.schema(arrow_type(columns)), iter(rows)
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(waiting, _ROW_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))
