"""The one reader of users' data: any source in, columns and numbered rows out."""

import functools
import hashlib
import io
import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, get_args

from rather.core.errors import RatherError, unknown
from rather.core.formats import expanded
from rather.core.options import FileFormat
from rather.tables import arrow
from rather.tables.delimited import find_layout, read_delimited
from rather.tables.files import BROKEN, BinaryFile, TextFile
from rather.tables.header import blank
from rather.tables.json_rows import looks_like_json, read_json
from rather.tables.objects import jsonable, read_frame, read_items
from rather.tables.rows import (
    KNOWN,
    MAX_CELL,
    MAX_COLUMNS,
    TOO_LONG,
    RowSource,
    TableRow,
    listed,
    matches,
    plain,
)
from rather.tables.workbook import read_workbook

FORMATS = get_args(FileFormat)
SUFFIXES = {"csv": "csv", "tsv": "tsv", "tab": "tsv", "json": "json"}
SUFFIXES |= {"jsonl": "jsonl", "ndjson": "jsonl", "parquet": "parquet", "xlsx": "xlsx"}
_SIGNATURES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as xlsx or CSV",
    b"%PDF-": "a PDF. Save its text as CSV or plain lines",
    b"BZh91AY": "compressed with bzip2. Unpack it",
    b"\xfd7zXZ": "compressed with xz. Unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it",
    b"version https://git-lfs": "only a Git LFS pointer. Run git lfs pull",
}


class Table:
    """Rows that can be read any number of times, in flat memory. Make one with `read_table`.

    `len` counts bad rows too. `notes` are the guesses that were made, for the user to see.
    `class_names` gives, for a column of class numbers, the names stored with it.
    """

    def __init__(self, name: str, source: RowSource, max_rows: int | None = None) -> None:
        self.name = name
        self.class_names = source.class_names
        self._rows = source.rows
        # One pass now finds late columns, and a damaged file, before any work is spent on it.
        columns = dict.fromkeys(source.columns)
        empty = set(source.unnamed)
        self._length = self.bad = 0
        self._check_width(columns)
        for row in self:
            self._length += 1
            if max_rows and self._length > max_rows:
                raise RatherError(f"{name} has more than {max_rows:,} rows. Keep fewer.")
            self.bad += row.problem is not None
            if not row.cells.keys() <= columns.keys():
                columns.update(dict.fromkeys(row.cells))
                self._check_width(columns)
            if empty:
                empty = {column for column in empty if blank(row.cells.get(column))}
        self.columns = tuple(column for column in columns if column not in empty)
        self.notes = tuple(source.notes)
        if not self._length:
            aside = f", only a header: {listed(list(columns))}" if columns else ""
            raise RatherError(f"{name} has no rows{aside}. Give data with at least one.")
        if self.bad == self._length and not self.columns:
            first = next(iter(self))
            raise RatherError(f"No row of {name} is readable. Line {first.line}: {first.problem}")

    def _check_width(self, columns: Collection[str]) -> None:
        if len(columns) > MAX_COLUMNS:
            raise RatherError(f"{self.name} has more than {MAX_COLUMNS:,} columns. Keep fewer.")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[TableRow]:
        return map(_checked, self._rows())

    def __repr__(self) -> str:
        return f"<Table {self.name}: {len(self):,} rows of {listed(self.columns)}>"

    def column(self, name: str) -> str:
        """The column that `name` means, in any case or spacing."""
        alike = matches(name, self.columns)
        if len(alike) != 1:
            fault = "several columns like" if alike else "no column"
            raise RatherError(
                f"{self.name} has {fault} {name!r}. Its columns are {listed(self.columns)}."
            )
        return alike[0]

    @functools.cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the rows as read, so a change of content or of reading options shows."""
        encode = json.JSONEncoder(default=jsonable).encode
        digest = hashlib.sha256(encode([self.columns, self.class_names]).encode())
        for row in self:
            # A problem's wording may change between versions; that it is one does not.
            digest.update(encode([row.line, row.cells, row.problem is None]).encode())
        return digest.hexdigest()


def _checked(row: TableRow) -> TableRow:
    for column, cell in row.cells.items():
        if not isinstance(cell, str):
            continue
        if len(cell) > MAX_CELL:
            fault = f"{len(cell):,} characters and the limit is {MAX_CELL:,}. Shorten it."
        elif not cell.isascii() and BROKEN.search(cell):
            fault = "a broken character. Save the file as UTF-8, or set `encoding`."
        else:
            continue
        return TableRow(row.line, problem=f"The cell in {listed([column])} has {fault}")
    return row


def read_table(
    data: Any,
    *,
    format: FileFormat | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = True,
    expect: Iterable[str] = (),
    max_rows: int | None = None,
) -> Table:
    """Open a path, "-", "hf:NAME[:CONFIG][:SPLIT]", an open file, a DataFrame or an iterable.

    `expect` names columns that the caller wants. They help to find the header and the sheet.
    A file is refused as soon as it passes `max_rows`. The other keywords are `FileOptions`.
    """
    if format is not None and format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if isinstance(data, Table):
        return data
    if isinstance(data, str) and data.startswith("hf:"):
        return Table(data, arrow.read_dataset(arrow.load_dataset(data)))
    if not isinstance(data, str | os.PathLike | io.IOBase | BinaryFile):
        return Table("The data", _read_object(data))
    if isinstance(data, io.StringIO):
        data, encoding = io.BytesIO(data.read().encode(errors="surrogatepass")), "utf-8"
    elif isinstance(data, io.TextIOWrapper):
        data, encoding = data.buffer, encoding or data.encoding
    file, header = open_file(data), header is None or header
    known = KNOWN | {plain(name) for name in expect}
    kind = format_of(file, format)
    if kind == "xlsx":
        source = read_workbook(file, sheet, known, header, max_rows and max_rows + 1)
    elif sheet is not None:
        raise RatherError(f"{file.name} is not a workbook. Leave `sheet` out.")
    elif kind == "parquet":
        source = arrow.read_parquet(file)
    else:
        source = _read_text(TextFile(file, encoding), kind, known, header)
    return Table(file.name, source, max_rows)


def open_file(data: Any) -> BinaryFile:
    """A path, "-" or a stream, ready to be read more than once."""
    if isinstance(data, BinaryFile):
        return data
    if isinstance(data, io.IOBase):
        return BinaryFile(data, str(getattr(data, "name", "The stream")))  # type: ignore[arg-type]
    if data == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise RatherError("Nothing is piped to standard input. Pipe data in, or name a file.")
        return BinaryFile(sys.stdin.buffer, "Standard input")
    if "://" in str(data):
        raise RatherError(f"{data} is an address. Download it, and name the file.")
    return BinaryFile(expanded(data), str(data))


def format_of(file: BinaryFile, stated: str | None = None) -> str | None:
    """What the first bytes say, or else the user, or else the name."""
    head = file.head(32)
    for signature, what in _UNREAD.items():
        if head.startswith(signature):
            raise RatherError(f"{file.name} is {what}.")
    signed = next((kind for mark, kind in _SIGNATURES.items() if head.startswith(mark)), None)
    suffix = file.name.lower().removesuffix(".gz").rpartition(".")[2]
    return signed or stated or SUFFIXES.get(suffix)


def _read_text(
    text: TextFile, format: str | None, known: Collection[str], header: bool
) -> RowSource:
    if format in ("json", "jsonl") or (format is None and looks_like_json(text)):
        return read_json(text, format == "jsonl", known)
    if format in ("csv", "tsv"):
        usual = "," if format == "csv" else "\t"
        return read_delimited(text, find_layout(text, usual, known, header), usual)
    notes = text.notes
    if format is None:
        layout = find_layout(text, "\t", known, header)
        heading = layout.header
        # Prose has commas too, so only a header with an expected name makes this a table.
        if heading.known and layout.fit > 0.5 and (len(heading.cells) > 1 or not heading.skipped):
            return read_delimited(text, layout, None)
        tabbed = layout.dialect.separator == "\t" and layout.width > 1 and layout.fit > 0.5
        if tabbed and heading.missing:
            return read_delimited(text, layout, None)
        guess = "Read as plain lines, one text each. If it is a table, set `format`."
        if tabbed:
            guess = (
                "Read as plain lines, so each text includes its tabs and all that follows them. "
                "If it is a table, set `format='tsv'`, and `header=False` if it has no header."
            )
        notes = [*notes, guess]

    def rows() -> Iterator[TableRow]:
        for number, line in text.lines():
            if line is None:
                yield TableRow(number, problem=TOO_LONG)
            elif line := line.rstrip():
                yield TableRow(number, {"text": line})

    return RowSource(rows, notes=notes)


def _read_object(data: Any) -> RowSource:
    if hasattr(data, "features") and hasattr(data, "with_format"):
        return arrow.read_dataset(data)
    if hasattr(data, "columns") and (hasattr(data, "itertuples") or hasattr(data, "iter_rows")):
        return read_frame(data)
    if isinstance(data, Mapping):
        keys = listed(list(map(str, data)))
        raise RatherError(f"The data is a dict of {keys}. Give a list of rows, or one split.")
    if isinstance(data, bytes | set | frozenset) or not isinstance(data, Iterable):
        raise RatherError(
            f"Cannot read rows from {type(data).__name__}. Give a path, a DataFrame or a list."
        )
    return read_items(data)
