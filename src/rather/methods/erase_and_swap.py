"""The mean of three falls in the score: with the unit erased, hidden from attention, and swapped.

Erasure misses a word that supports what the model would assume anyway: without "this", a singular
noun is still likely. A swap for "these" shows what the word was holding off. Each kind of gap
upsets the model in its own way, so two together say less about the gap and more about the word.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rather.core import progress
from rather.core.errors import RatherError
from rather.methods import erasure
from rather.methods.attribution import Attribution
from rather.methods.gradients import at_input, derivatives_of
from rather.models.backend import Query
from rather.models.decision import Decision
from rather.models.edits import Edit, Swap
from rather.models.readout import Scores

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
    erased = erasure.attribute(decisions)
    return map(combined, decisions, erased, hidden_falls(decisions), best_swaps(decisions))


def combined(decision: Decision, erased: Attribution, hidden: Scores, swaps: Swaps) -> Attribution:
    text = derivatives_of([decision]).token_text
    falls, shown = np.zeros_like(erased.scores), [("", "")] * len(decision.units)
    for n, unit in enumerate(decision.units):
        if tokens := list(decision.alignment.tokens(unit)):
            falls[:, n] = swaps.falls[:, tokens].max(1)
            token = tokens[swaps.falls[0, tokens].argmax()]
            old, new = text(decision.encoded.ids[token]), text(swaps.ids[0, token])
            # A leading space is shown only where it is part of the change.
            shown[n] = (old[1:], new[1:]) if old[:1] == new[:1] == " " else (old, new)
    return Attribution(decision.units, (erased.scores + hidden + falls) / 3, swaps=shown)


def hidden_falls(decisions: Sequence[Decision]) -> Iterator[Scores]:
    """[foil, unit]."""
    edits = [[d.hiding(d.alignment.tokens(unit)) for unit in d.units] for d in decisions]
    return (falls.T for falls in _falls(decisions, edits))


def best_swaps(decisions: Sequence[Decision]) -> Iterator[Swaps]:
    nominees = list(derivatives_of(decisions).swaps(list(map(at_input, decisions)), TRIES))
    # Foils that nominate the same swap share its pass.
    trials = [
        [(n, id_) for n in d.alignment.tokens(*d.parts) for id_ in np.unique(ids[:, n]).tolist()]
        for d, ids in zip(decisions, nominees, strict=True)
    ]
    edits = [
        [Swap(d.alignment.copies(n), id_) for n, id_ in swaps]
        for d, swaps in zip(decisions, trials, strict=True)
    ]
    for ids, swaps, tried in zip(nominees, trials, _falls(decisions, edits), strict=True):
        falls = np.zeros(ids.shape)
        for (n, id_), fall in zip(swaps, tried, strict=True):
            falls[:, n] += (ids[:, n] == id_) * fall[:, None]
        yield Swaps(falls.max(2), np.take_along_axis(ids, falls.argmax(2)[..., None], 2)[..., 0])


def _falls(decisions: Sequence[Decision], edits: Sequence[Sequence[Edit]]) -> Iterator[Scores]:
    """For each decision, the fall in the score [edit, foil]."""
    asked = list(zip(decisions, edits, strict=True))
    progress.expect(sum(len(group) + 1 for group in edits))
    values = decisions[0].backend.values(
        Query(d.encoded, d.readout.lean, edit) for d, group in asked for edit in (None, *group)
    )
    for decision, group in asked:
        scores = decision.scalars(np.stack([next(values) for _ in range(len(group) + 1)]))
        yield scores[0] - scores[1:]
