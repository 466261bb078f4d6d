"""Lays slots out as the tensors of one forward pass, one row each."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rather.models.hf.engine.probes import Edit, Row, Slot

# All that decides what the network computes at one position.
CELL = np.dtype(
    [
        ("id", "i8"),
        ("type", "i8"),
        ("visible", "?"),
        ("scale", "f4"),
        ("moving", "?"),
        ("baseline", "i8"),
        ("origin", "i8"),
        ("owner", "i8"),
    ]
)
Cells: TypeAlias = NDArray[np.void]
Line: TypeAlias = tuple[Row, Edit, int]
T = TypeVar("T")

# A row of logits takes about as much memory as this many tokens.
SLOT_COST = 8


@dataclass
class Batch:
    """The arguments of one forward pass, and where its slots are."""

    slots: Sequence[Slot]
    inputs: dict[str, Tensor]
    # The cells behind each call of an embedding module, in the order of the calls.
    streams: list[Cells]
    rows: list[int]
    positions: list[int]
    # For an encoder-decoder: which of the distinct sources each row reads.
    sources: list[int] | None = None
    # Arguments that need no moving to the device.
    ready: dict[str, Any] | None = None


def line(slot: Slot) -> Line:
    """Slots with equal lines are served by one row."""
    return slot.lookup.row, slot.edit, slot.owner


def cells(row: Row, edit: Edit, owner: int) -> Cells:
    table = blank(len(row.ids), 0)
    table["id"], table["origin"], table["owner"] = row.ids, row.origin, owner
    table["visible"] = True
    if row.types:
        table["type"] = row.types
    if edit.hidden:
        table["visible"] = ~np.isin(row.origin, edit.hidden)
    if edit.faded and edit.fade == 0 and edit.baseline is not None:
        table["id"][np.isin(row.origin, edit.faded)] = edit.baseline
    elif edit.faded:
        faded = np.isin(row.origin, edit.faded)
        table["scale"][faded] = edit.fade
        table["baseline"][faded] = -1 if edit.baseline is None else edit.baseline
    if edit.moving:
        table["moving"] = np.isin(row.origin, edit.moving)
    return table


def field(table: Cells, name: str) -> Tensor:
    return torch.from_numpy(table[name].copy())


def padded(slots: Sequence[Slot], pad: int, both_stacks: bool, share_sources: bool) -> Batch:
    """Rows padded on the right, so that every token keeps its position.

    `both_stacks` is for a classifier such as BART's, whose decoder reads the input too, shifted.
    With `share_sources`, an encoder reads each distinct source once.
    """
    lines, rows = _distinct(map(line, slots))
    positions = [slot.lookup.position - slot.lookup.row.source for slot in slots]
    tables = [cells(*spec) for spec in lines]

    if lines[0][0].source:
        cut = [table[: row.source] for table, (row, _, _) in zip(tables, lines, strict=True)]
        target = _grid([table[len(part) :] for table, part in zip(tables, cut, strict=True)], pad)
        sources = None
        if share_sources:
            distinct, sources = _distinct(table.tobytes() for table in cut)
            cut = [np.frombuffer(data, CELL) for data in distinct]
        source = _grid(cut, pad)
        inputs = _inputs(source) | _inputs(target, "decoder_")
        return Batch(slots, inputs, [source, target], rows, positions, sources)

    grid = _grid(tables, pad)
    batch = Batch(slots, _inputs(grid), [grid], rows, positions)
    if grid["type"].any():
        batch.inputs["token_type_ids"] = field(grid, "type")
    if both_stacks:
        shifted = np.concatenate([blank((len(grid), 1), pad), grid[:, :-1]], axis=1)
        shifted["visible"][:, 0] = True
        batch.inputs["decoder_attention_mask"] = field(shifted, "visible").long()
        batch.streams.append(shifted)
    return batch


def by_length(
    items: Iterable[T],
    shape: Callable[[T], tuple[int, int]],
    kind: Callable[[T], Any],
    budget: int,
) -> Iterator[list[T]]:
    """Groups of one `kind` and similar length, whose padded size is within `budget` tokens.

    `shape` gives an item's number of rows and their length. An item is never split.
    """
    group: list[T] = []
    rows = width = used = 0
    for item in sorted(items, key=lambda item: (kind(item), -shape(item)[1])):
        height, length = shape(item)
        size = (rows + height) * max(width, SLOT_COST)
        # Past an eighth of the budget, padding costs more than starting another batch.
        wasteful = (rows + height) * width - used - height * length > budget // 8
        if group and (kind(item) != kind(group[0]) or size > budget or wasteful):
            yield group
            group, rows, width, used = [], 0, 0, 0
        group.append(item)
        rows, width, used = rows + height, max(width, length), used + height * length
    if group:
        yield group


def _distinct(keys: Iterable[Hashable]) -> tuple[list[Any], list[int]]:
    seen: dict[Hashable, int] = {}
    numbers = [seen.setdefault(key, len(seen)) for key in keys]
    return list(seen), numbers


def blank(shape: int | tuple[int, int], pad: int) -> Cells:
    return np.full(shape, np.array((pad, 0, False, 1.0, False, -1, -1, 0), CELL))


def _grid(tables: Sequence[Cells], pad: int) -> Cells:
    grid = blank((len(tables), max(map(len, tables))), pad)
    for row, table in zip(grid, tables, strict=True):
        row[: len(table)] = table
    return grid


def _inputs(grid: Cells, stack: str = "") -> dict[str, Tensor]:
    return {
        f"{stack}input_ids": field(grid, "id"),
        f"{stack}attention_mask": field(grid, "visible").long(),
    }
