"""Finding and naming the header of a grid of cells: a CSV file or a sheet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from rather.tables.rows import MAX_COLUMNS, listed, plain

SAMPLE = 100  # rows that a guess looks at
_TITLES = 20  # rows that may stand above a header


@dataclass(frozen=True)
class Header:
    line: int  # 0 where there is none
    cells: Sequence[str]
    known: int  # how many of its names were expected
    skipped: Sequence[str] = ()
    missing: bool = False  # one was expected, but the first row is plainly data

    @property
    def columns(self) -> list[str]:
        """One distinct name for each cell."""
        names: dict[str, None] = {}
        for position, cell in enumerate(self.cells, 1):
            name = cell or f"column {position}"
            while name in names:
                name = f"{name} (column {position})"
            names[name] = None
        return list(names)

    @property
    def unnamed(self) -> list[str]:
        return [name for name, cell in zip(self.columns, self.cells, strict=True) if not cell]

    @property
    def notes(self) -> list[str]:
        if self.missing:
            return [
                "Found no header, so read each row as a text and a label. "
                "If each line is one text, set `format='lines'`."
            ]
        if not self.skipped:
            return []
        return [f"Took line {self.line} as the header, and skipped {listed(self.skipped, 3)}."]


def blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def label_position(rows: Sequence[Sequence[str]]) -> int | None:
    """Where the label is, if every row, the first included, is plainly a text and a label."""
    whole = [row for row in rows if len(row) == 2]
    if len(whole) < max(2, 0.9 * len(rows)) or len(rows[0]) != 2:
        return None
    for at in (1, 0):
        labels, texts = [row[at] for row in whole], [row[1 - at] for row in whole]
        classes = set(labels)
        recurs = labels.count(labels[0]) > 1 or classes <= {"-1", "0", "1"}
        few = len(classes) <= max(2, 0.7 * len(labels)) and len(classes) <= len(set(texts))
        short = all(len(label.split()) <= 3 for label in classes)
        prose = sum(" " in text for text in texts) > len(texts) / 2
        if recurs and few and short and prose and labels[0] and not texts[0].isdigit():
            return at
    return None


def find_header(
    sample: Sequence[tuple[int, Sequence[Any]]], known: Collection[str], present: bool = True
) -> Header:
    """The header among the first rows that are not empty, given with their line numbers."""
    if not sample:
        return Header(0, (), 0)
    if not present:
        return Header(0, [""] * median_high(len(cells) for _, cells in sample), 0)
    rows = [
        ["" if blank(cell) else str(cell).strip() for cell in cells[: MAX_COLUMNS + 1]]
        for _, cells in sample
    ]
    filled = [sum(map(bool, row)) for row in rows]
    hits = [sum(len(c) < 200 and plain(c) in known for c in row) for row in rows[: _TITLES + 1]]
    if not hits[0] and label_position(rows) is not None:
        return Header(0, ["", ""], 0, missing=True)
    usual = median_high(filled[len(filled) // 2 :])

    def wide(at: int) -> bool:
        # pandas leaves the name of its index empty.
        indexed = len(rows[at]) == usual == filled[at] + 1 and not rows[at][0]
        return filled[at] > usual / 2 or indexed or hits[at] > 1

    candidates = [at for at in range(len(hits)) if wide(at)] or [0]
    at = candidates[0]
    best = max(candidates, key=hits.__getitem__)
    # A usual name or two among other cells may be data, as in "Why?,question".
    if hits[best] == filled[best] or hits[best] > max(1, 2 * hits[at]):
        at = best
    skipped = [" ".join(filter(None, row)) for row in rows[:at]]
    return Header(sample[at][0], rows[at], hits[at], skipped)
