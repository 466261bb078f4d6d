"""Shapley values: a unit's effect, averaged over every order of erasing the units.

Two words that each suffice share the credit, where a single erasure would give neither any.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from rather.core.errors import RatherError
from rather.core.units import Unit
from rather.methods.attribution import Attribution
from rather.models.decision import Decision, scores_of
from rather.models.readout import Scores

DEFAULT_BUDGET = 1024
MOST_PASSES = 100_000
# With fewer pairs of orders, a standard error says little.
_FEWEST_PAIRS = 4


def attribute(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    designs = list(map(_design, decisions))
    measured = scores_of(decisions, [design.erasures for design in designs])
    for decision, design, scores in zip(decisions, designs, measured, strict=True):
        values, errors = design.estimate(scores)
        place = {unit: n for n, unit in enumerate(_players(decision))}
        players = [place[_player(decision, unit)] for unit in decision.units]
        spread = None if errors is None else errors[:, players]
        yield Attribution(decision.units, values[:, players], standard_errors=spread)


def _player(decision: Decision, unit: Unit) -> Unit:
    """Tied words play as one."""
    return decision.alignment.tied([unit])[0]


def _players(decision: Decision) -> list[Unit]:
    return list(dict.fromkeys(_player(decision, unit) for unit in decision.units))


class _Exact:
    """Every subset. The bits of its index say which units are erased, the first unit highest."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._bits = 1 << np.arange(len(units))[::-1]
        self._erased = (np.arange(1 << len(units))[:, None] & self._bits) > 0
        self.erasures = [list(itertools.compress(units, row)) for row in self._erased]

    def estimate(self, scores: Scores) -> tuple[Scores, None]:
        size = len(self._bits)
        weights = np.array([1 / (size * math.comb(size - 1, gone)) for gone in range(size)])
        values = []
        for bit, erased in zip(self._bits, self._erased.T, strict=True):
            present = np.flatnonzero(~erased)
            drops = scores[present] - scores[present + bit]
            values.append(weights[self._erased[present].sum(1)] @ drops)
        return np.stack(values, axis=1), None


class _Sampled:
    """Random orders, each with its reverse, which makes interactions between two units exact."""

    def __init__(self, units: Sequence[Unit], pairs: int) -> None:
        random = np.random.default_rng(0)
        drawn = (random.permutation(len(units)) for _ in range(pairs))
        self._orders: NDArray[np.int64] = np.array(
            [o for draw in drawn for o in (draw, draw[::-1])]
        )
        self.erasures: list[Sequence[Unit]] = [[], list(units)]
        for order in self._orders:
            ordered = [units[n] for n in order]
            self.erasures += [ordered[:count] for count in range(1, len(units))]

    def estimate(self, scores: Scores) -> tuple[Scores, Scores]:
        count, size = self._orders.shape
        whole, nothing = (np.broadcast_to(row, (count, 1, len(row))) for row in scores[:2])
        paths = np.concatenate([whole, scores[2:].reshape(count, size - 1, -1), nothing], axis=1)
        steps = self._orders.argsort(axis=1)[..., None]
        drops = np.take_along_axis(-np.diff(paths, axis=1), steps, axis=1)
        pairs = (drops[::2] + drops[1::2]) / 2
        return pairs.mean(0).T, (pairs.std(0, ddof=1) / math.sqrt(len(pairs))).T


def _design(decision: Decision) -> _Exact | _Sampled:
    units, budget = _players(decision), decision.budget or DEFAULT_BUDGET
    if decision.backend.bounded:
        raise RatherError(decision.backend.bounded)
    if decision.settings.ngrams > 1:
        raise RatherError(
            "Shapley values already count what words do together. Leave `ngrams` out."
        )
    if budget > MOST_PASSES:
        raise RatherError(f"A budget for Shapley values can be at most {MOST_PASSES:,}. Lower it.")
    if 2 ** len(units) <= budget:
        return _Exact(units)
    per_pair = 2 * (len(units) - 1)
    if (pairs := (budget - 2) // per_pair) < _FEWEST_PAIRS:
        needed = min(2 ** len(units), 2 + _FEWEST_PAIRS * per_pair)
        raise RatherError(
            f"Shapley values of {len(units):,} units need a budget of {needed:,} or more. "
            "Raise `budget`, or choose a larger `unit`."
        )
    return _Sampled(units, pairs)
