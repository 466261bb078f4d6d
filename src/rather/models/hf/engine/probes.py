"""What the engine is asked: look up some logits of some rows, under one edit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rather.models.edits import Tokens


class Row(NamedTuple):
    """One sequence for the network."""

    ids: Tokens
    # Which input token stands at each position; -1 for an outcome's own tokens.
    origin: Tokens
    types: Tokens = ()
    # In an encoder-decoder the first `source` positions feed the encoder, the rest the decoder.
    source: int = 0


class Edit(NamedTuple):
    """A change to the input tokens with these indices."""

    # Hidden from attention.
    hidden: Tokens = ()
    # Embedded as baseline + fade · (embedding − baseline).
    faded: Tokens = ()
    fade: float = 0.0
    # The token whose embedding is the baseline; None for the zero vector.
    baseline: int | None = None
    # Moving away from the baseline, for a forward-mode derivative.
    moving: Tokens = ()


UNEDITED = Edit()


class Lookup(NamedTuple):
    """Where a `readout.Want` is answered: at one position of one row."""

    row: Row
    position: int
    columns: NDArray[np.int64]
    exclusions: Sequence[Tokens] = ()


class Probe(NamedTuple):
    """One edited input. Its values are those of its lookups, end to end."""

    lookups: Sequence[Lookup]
    edit: Edit = UNEDITED
    # False where the normaliser cancels. Its value is then 0, and the other logits can be skipped.
    normalise: bool = False
    # Applied to those values, as a similarity is to two embeddings.
    combine: Callable[[Tensor], Tensor] | None = None
    # Whether its rows hold different input tokens, so that an edit may leave some rows as they are.
    apart: bool = False

    def slots(self) -> list["Slot"]:
        if not self.apart:
            return [Slot(lookup, self.edit, self.normalise) for lookup in self.lookups]
        return [_by_itself(lookup, self.edit, self.normalise) for lookup in self.lookups]

    @property
    def cost(self) -> int:
        return sum(len(row.ids) for row in {lookup.row for lookup in self.lookups})


class Slot(NamedTuple):
    """One lookup of one probe. Gradients are kept apart by `owner`."""

    lookup: Lookup
    edit: Edit
    normalise: bool
    owner: int = 0


def _by_itself(lookup: Lookup, edit: Edit, normalise: bool) -> Slot:
    """With its tokens numbered from 0, so that equal rows are computed once."""
    first, size = lookup.row.origin[0], len(lookup.row.ids)
    hidden, faded, moving = (
        tuple(n - first for n in tokens if 0 <= n - first < size)
        for tokens in (edit.hidden, edit.faded, edit.moving)
    )
    local = edit._replace(hidden=hidden, faded=faded, moving=moving)
    row = lookup.row._replace(origin=tuple(range(size)))
    return Slot(
        lookup._replace(row=row), local if hidden or faded or moving else UNEDITED, normalise
    )


def sample_slot(row: Row, edit: Edit = UNEDITED, position: int = -1) -> Slot:
    """Some logits of a row, to compare one way of computing them with another."""
    # Every head has these columns: a classifier's table is at least four wide.
    return Slot(Lookup(row, position % len(row.ids), np.arange(4)), edit, normalise=False)


def look_up(logits: Tensor, slots: Sequence[Slot]) -> tuple[Tensor, ...]:
    """Each slot's values, from its row of `logits`. One gather, so one cheap backward step."""
    count, width = logits.shape
    parts = [logits.flatten(), logits.new_zeros(1)]
    zero = count * width
    if any(slot.normalise for slot in slots):
        parts.append(logits.logsumexp(-1))
    excluded = [(n, ids) for n, slot in enumerate(slots) for ids in slot.lookup.exclusions]
    if excluded:
        drop = torch.zeros(len(excluded), width, dtype=torch.bool)
        for line, (_, ids) in zip(drop, excluded, strict=True):
            line[list(ids)] = True
        rest = logits[[n for n, _ in excluded]].masked_fill(drop.to(logits.device), -torch.inf)
        parts.append(rest.logsumexp(-1))

    places, rest_at = [], sum(map(len, parts)) - len(excluded)
    for n, slot in enumerate(slots):
        rests = range(rest_at, rest_at := rest_at + len(slot.lookup.exclusions))
        normaliser = zero + 1 + n if slot.normalise else zero
        places.append(np.append(slot.lookup.columns + n * width, [*rests, normaliser]))
    index = torch.from_numpy(np.concatenate(places)).to(logits.device)
    return torch.split(torch.cat(parts)[index], [len(place) for place in places])
