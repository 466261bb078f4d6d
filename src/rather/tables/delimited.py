"""CSV and TSV, as spreadsheets, scripts and people write them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import NamedTuple, TypeAlias

from rather.tables.files import TextFile
from rather.tables.header import SAMPLE, Header, find_header
from rather.tables.rows import MAX_ROW, TOO_LONG, RowSource, TableRow

NumberedLines: TypeAlias = Iterable[tuple[int, str | None]]
_SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "vertical bars"}
_STRAY = 'A quote is unclosed or out of place. Quote the whole cell, and write " inside it as "".'


class CsvRecord(NamedTuple):
    line: int
    cells: list[str]
    raw: str
    problem: str | None = None


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    quoted: bool = True
    spaced: bool = False  # a space follows each separator

    def records(self, lines: NumberedLines, width: int = SAMPLE) -> Iterator[CsvRecord]:
        """The records that are not empty. A bad quote costs one line; the next are read afresh."""
        source = iter(lines)
        again: deque[tuple[int, str | None]] = deque()
        taken: list[tuple[int, str | None]] = []

        def following(line: str) -> Iterator[str]:
            yield line + "\n"
            size, closed = len(line), 0
            while closed <= width and (pair := again.popleft() if again else next(source, None)):
                taken.append(pair)
                if pair[1] is None or (size := size + len(pair[1]) + 1) > MAX_ROW:
                    return
                closed += '"' in pair[1].replace('""', "")
                yield pair[1] + "\n"

        while numbered := again.popleft() if again else next(source, None):
            number, line = numbered
            if line is None:
                yield CsvRecord(number, [], "", TOO_LONG)
                continue
            if self.quoted and '"' in line:
                taken.clear()
                if (cells := self._parse(following(line))) is None:
                    again.extendleft(reversed(taken))
                    yield CsvRecord(number, [], line, _STRAY)
                    continue
                if taken:
                    line = "\n".join([line, *(text or "" for _, text in taken)])
            else:
                cells = line.split(self.separator)
                if self.spaced:
                    cells = [cell.lstrip(" ") for cell in cells]
            if any(map(str.strip, cells)):
                yield CsvRecord(number, cells, line)

    def _parse(self, lines: Iterator[str]) -> list[str] | None:
        before = csv.field_size_limit(MAX_ROW)  # shared by the whole process, so put it back
        try:
            options = {"delimiter": self.separator, "skipinitialspace": self.spaced}
            return next(csv.reader(lines, strict=True, **options))  # type: ignore[arg-type]
        except csv.Error:
            return None
        finally:
            csv.field_size_limit(before)

    def joins_rows(self, record: CsvRecord, width: int) -> bool:
        """Whether each line of this record would pass for a row, as between two stray quotes."""
        if "\n" not in record.raw:
            return False
        prose = self.separator != "\t" and not self.spaced
        split = re.compile(re.escape(self.separator) + ("(?! )" if prose else "")).split
        return all(len(split(line)) >= width for line in record.raw.split("\n") if line)


@dataclass(frozen=True)
class CsvLayout:
    """How a file's lines are cut into cells, and where its header is."""

    dialect: CsvDialect
    header: Header
    width: int  # of most rows
    fit: float  # the share of rows that are as wide as the header


def _lines(text: TextFile) -> NumberedLines:
    """The lines, less the one by which Excel names the separator."""
    return dropwhile(lambda line: re.fullmatch('"?sep=."?', line[1] or ""), text.lines())


def find_layout(text: TextFile, usual: str, known: Collection[str], header: bool) -> CsvLayout:
    """The separator that gives the most expected names, and then the most even rows."""
    sample, size = [], 0
    for number, line in islice(_lines(text), 50 * SAMPLE):
        sample.append((number, line))
        if (size := size + len(line or "")) > MAX_ROW // 4:
            break

    def attempt(dialect: CsvDialect) -> CsvLayout:
        records = list(islice(dialect.records(sample), SAMPLE))
        heading = find_header([(r.line, r.cells) for r in records if r.cells], known, header)
        widths = Counter(len(r.cells) for r in records if r.line > heading.line)
        fit = widths[len(heading.cells)] / widths.total() if widths else 1.0
        raw = next((r.raw for r in records if r.line == heading.line), "")
        gaps = raw.rstrip().count(dialect.separator + " ")
        if not dialect.spaced and gaps and gaps == raw.count(dialect.separator):
            return attempt(replace(dialect, spaced=True))
        return CsvLayout(dialect, heading, max(widths, key=widths.__getitem__, default=0), fit)

    def merit(layout: CsvLayout) -> tuple[int, bool, float]:
        return layout.header.known, len(layout.header.cells) > 1 and layout.fit > 0.5, layout.fit

    return max((attempt(CsvDialect(s)) for s in dict.fromkeys([usual, *_SEPARATORS])), key=merit)


def read_delimited(text: TextFile, layout: CsvLayout, usual: str | None) -> RowSource:
    dialect, header = layout.dialect, layout.header
    columns, width = header.columns, len(header.cells)
    notes = [*text.notes, *header.notes]
    if dialect.separator != usual and width > 1:
        notes.append(f"Read as a table with {_SEPARATORS[dialect.separator]} between cells.")
    elif usual is None and header.line and not header.notes:
        notes.append(f"Took line {header.line} as the header. If not, set `format='lines'`.")

    def records(dialect: CsvDialect) -> Iterator[CsvRecord]:
        parsed = dialect.records(_lines(text), width)
        return (record for record in parsed if record.line > header.line or record.problem)

    if dialect.separator == "\t":
        dialect = _vote_on_quotes(dialect, records(dialect), width, notes)
    # Separators at the end of a row may be missing or spare, if the file does so throughout.
    least = max((at for at, cell in enumerate(header.cells, 1) if cell), default=width)
    widths = {width, least, max(layout.width, least)}
    names = list(header.cells)
    surveyed = False

    def rows() -> Iterator[TableRow]:
        nonlocal surveyed
        joined, first = 0, 0
        for record in records(dialect):
            line, cells, _, problem = record
            if problem:
                yield TableRow(line, problem=problem)
            elif len(cells) != width and (len(cells) not in widths or any(cells[width:])):
                yield TableRow(line, problem=_uneven(len(cells), width))
            elif cells == names:
                yield TableRow(line, problem="The row repeats the header. Remove it.")
            else:
                if not surveyed and dialect.joins_rows(record, width):
                    joined, first = joined + 1, first or line
                yield TableRow(line, dict(zip(columns, cells, strict=False)))
        if joined:
            notes.append(
                f"Quotes join lines that look like separate rows ({joined:,} in all, the first "
                f"at line {first}). Check for a stray quote there."
            )
        surveyed = True

    return RowSource(rows, columns, notes, unnamed=header.unnamed)


def _uneven(count: int, width: int) -> str:
    fix = "Quote cells that hold the separator." if count > width else "Add the missing cells."
    return f"The row has {count} cell{'s' * (count != 1)} and the header has {width}. {fix}"


def _vote_on_quotes(
    dialect: CsvDialect, records: Iterator[CsvRecord], width: int, notes: list[str]
) -> CsvDialect:
    """Spreadsheets quote cells in a TSV, but scripts leave quotes bare. The whole file votes."""
    bare = quoted = unclear = 0
    for record in records:
        if '"' not in record.raw:
            continue
        undoubled = any('"' in c and c.replace('"', '""') not in record.raw for c in record.cells)
        joined = width > 1 and dialect.joins_rows(record, width)
        if record.problem or undoubled or joined or len(record.cells) < width:
            bare += 1
        elif any(mark in cell for cell in record.cells for mark in '"\t\n'):
            quoted += 1
        else:
            unclear += 1
    if bare > quoted and 10 * bare > unclear:
        notes.append("Quotes in this file do not follow CSV rules, so they were kept as text.")
        return replace(dialect, quoted=False)
    if unclear and not quoted:
        notes.append("Quotes around whole cells were read as CSV quoting, and removed.")
    return dialect
