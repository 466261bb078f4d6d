"""Excel workbooks."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from rather.core.errors import RatherError, first_line, require, unknown
from rather.tables.files import BinaryFile
from rather.tables.header import SAMPLE, Header, blank, find_header
from rather.tables.objects import copied
from rather.tables.rows import RowSource, TableRow, listed, matches

MAX_UNPACKED = 500_000_000  # bytes; the text of all cells is held in memory


def read_workbook(
    file: BinaryFile, sheet: str | None, known: Collection[str], header: bool, most: int | None
) -> RowSource:
    """The first `most` rows, or all, of `sheet` or of the likeliest one."""
    openpyxl = require("openpyxl", "xlsx")
    with file.open() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and the like
        try:
            _check_size(stream, file.name)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            return _read(book.worksheets, sheet, known, header, most)
        except RatherError:
            raise
        except Exception as error:  # openpyxl has no error type for a damaged file
            raise RatherError(
                f"{file.name} is not a readable xlsx workbook ({first_line(error)}). "
                "Save it as xlsx or CSV; if it is a zip archive, unpack it."
            ) from error


def _check_size(stream: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            raise RatherError(
                f"{name} unpacks to more than {MAX_UNPACKED // 10**6} MB. Save it as CSV."
            )


def _read(
    sheets: list[Any], wanted: str | None, known: Collection[str], present: bool, most: int | None
) -> RowSource:
    by_name = {sheet.title: sheet for sheet in sheets}
    if wanted is None:
        names = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (names := matches(wanted, by_name)):
        raise unknown("sheet", wanted, by_name)
    headers = {
        n: find_header(list(islice(_grid(by_name[n]), SAMPLE)), known, present) for n in names
    }
    name = max(names, key=lambda n: (headers[n].known, min(len(headers[n].cells), 2)))
    header = headers[name]
    notes = header.notes
    if wanted is None and len(sheets) > 1:
        others = listed([other for other in by_name if other != name])
        notes.insert(0, f"Read the sheet {name!r}, not {others}. To choose, set `sheet`.")
    source = copied(islice(_rows(by_name[name], header), most))
    return replace(source, columns=header.columns, notes=notes, unnamed=header.unnamed)


def _rows(sheet: Any, header: Header) -> Iterator[TableRow]:
    columns = header.columns
    for line, cells in _grid(sheet):
        if line > header.line:
            columns += [f"column {at + 1}" for at in range(len(columns), len(cells))]
            yield TableRow(line, dict(zip(columns, cells, strict=False)))


def _grid(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = list(map(_value, row))
        while cells and blank(cells[-1]):
            cells.pop()
        if cells:
            yield line, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return re.sub("(?:\r|_x000D_)\n?", "\n", value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # 7, shown as 007
    return value
