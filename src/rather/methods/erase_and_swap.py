"""The mean of two falls in the score: when the unit is erased, and under its most harmful swap.

Erasure misses a word that supports what the model would assume anyway: without "this", a singular
noun is still likely. A swap for "these" shows what the word was holding off.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rather.core import progress
from rather.core.errors import RatherError
from rather.methods import erasure
from rather.methods.attribution import Attribution
from rather.models.adapter import NetworkAdapter, Query
from rather.models.decision import Decision, Scores
from rather.models.engine.probes import UNEDITED, Edit
from rather.models.swaps import promising_swaps

# The gradient only nominates: this many swaps of each token are really run.
TRIES = 2
MOST_FOILS = 200


class Swaps(NamedTuple):
    """The most harmful swap of each input token, as [foil, token]."""

    falls: Scores
    ids: NDArray[np.int64]


def attribute(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    if any(decision.readout.size > MOST_FOILS for decision in decisions):
        raise RatherError(
            f"Each foil needs swaps of its own, so the limit is {MOST_FOILS} foils. Use erasure."
        )
    return map(combined, decisions, erasure.attribute(decisions), best_swaps(decisions))


def combined(decision: Decision, erased: Attribution, swaps: Swaps) -> Attribution:
    assert isinstance(decision.adapter, NetworkAdapter)
    decode = decision.adapter.tokenizer.decode
    falls, shown = np.zeros_like(erased.scores), [("", "")] * len(decision.units)
    for n, unit in enumerate(decision.units):
        if tokens := list(decision.alignment.tokens(unit)):
            falls[:, n] = swaps.falls[:, tokens].max(1)
            token = tokens[swaps.falls[0, tokens].argmax()]
            old, new = decode([decision.encoded.ids[token]]), decode([swaps.ids[0, token]])
            # A leading space is shown only where it is part of the change.
            shown[n] = (old[1:], new[1:]) if old[:1] == new[:1] == " " else (old, new)
    return Attribution(decision.units, (erased.scores + falls) / 2, swaps=shown)


def best_swaps(decisions: Sequence[Decision]) -> Iterator[Swaps]:
    nominees = list(promising_swaps(decisions, TRIES))
    # Foils that nominate the same swap share its pass.
    trials = [
        [(n, id_) for n in d.alignment.tokens(*d.parts) for id_ in np.unique(ids[:, n]).tolist()]
        for d, ids in zip(decisions, nominees, strict=True)
    ]
    progress.expect(sum(len(own) + 1 for own in trials))
    values = decisions[0].adapter.values(
        Query(decision.encoded, decision.readout.lean, edit)
        for decision, own in zip(decisions, trials, strict=True)
        for edit in (UNEDITED, *(Edit(faded=(n,), baseline=id_) for n, id_ in own))
    )
    for decision, ids, own in zip(decisions, nominees, trials, strict=True):
        found = torch.from_numpy(np.stack([next(values) for _ in range(len(own) + 1)]))
        whole, *swapped = decision.readout.scalars(found.double()).numpy()
        falls = np.zeros(ids.shape)
        for (n, id_), scores in zip(own, swapped, strict=True):
            falls[:, n] += (ids[:, n] == id_) * (whole - scores)[:, None]
        yield Swaps(falls.max(2), np.take_along_axis(ids, falls.argmax(2)[..., None], 2)[..., 0])
