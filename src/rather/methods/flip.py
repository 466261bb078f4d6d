"""Searches for a small set of units whose erasure makes the foil win."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from rather.core.explanation import Flip
from rather.core.units import Unit
from rather.methods.attribution import Attribution
from rather.methods.coarse_to_fine import refine
from rather.models.decision import Decision

DEFAULT_BUDGET = 200
# How many of the most promising units each greedy step tries.
_WIDTH = 8


def find_flip(
    decision: Decision, budget: int, known: Attribution | None = None, most: float = math.inf
) -> Flip:
    """`decision` must have one foil, and the contrastive margin as its score.

    `known` is its attribution by erasure, whose passes are reused and lie outside the budget.
    The flip erases at `most` that many units.
    """
    search = _Search(decision, budget, known, most)
    margin = float(decision.margins[0])
    units = (search.known_flip() or search.pruned(search.greedy())) if margin >= 0 else ()
    status: Literal["found", "not-found", "foil-already-wins"] = (
        "found" if units else "not-found" if margin >= 0 else "foil-already-wins"
    )
    return Flip(
        fact=decision.sides.fact,
        foil=decision.sides.foils[0],
        status=status,
        units=tuple(sorted(units)),
        margin=margin,
        margin_after=search.margins[frozenset(units)],
        erase=str(decision.erase),
        passes=search.spent,
        warnings=tuple(decision.warnings),
    )


class _Search:
    def __init__(
        self, decision: Decision, budget: int, known: Attribution | None, most: float
    ) -> None:
        self._decision, self._known, self._most = decision, known, most
        # Every margin here came from running the model with that set erased.
        self.margins: dict[frozenset[Unit], float] = {frozenset(): float(decision.margins[0])}
        self.spent = 1
        if known:
            after = (decision.margins[0] - known.scores[0]).tolist()
            self.margins.update(zip((frozenset([u]) for u in known.units), after, strict=True))
            self.spent += len(after)
        self._budget = budget + self.spent - 1

    def known_flip(self) -> tuple[Unit, ...]:
        """The shortest unit, or run of units, that the attribution has shown to flip it."""
        flips = [
            (sum(_within(part, unit) for part in self._decision.parts), after, unit)
            for unit in (self._known.units if self._known else ())
            if (after := self.margins[frozenset([unit])]) < 0
        ]
        return (min(flips)[2],) if flips and min(flips)[0] <= self._most else ()

    def greedy(self) -> tuple[Unit, ...]:
        """Erase the unit that lowers the margin most, again and again, until the foil wins."""
        gains = self._single_gains()
        chosen: tuple[Unit, ...] = ()
        while gains and len(chosen) < self._most:
            # A unit's last known gain says whether it is worth trying again.
            promising = sorted(gains, key=lambda unit: -gains[unit])[:_WIDTH]
            before = self.margins[frozenset(chosen)]
            after = self._measure([(*chosen, unit) for unit in promising])
            if not after:
                break
            gains.update((unit, before - m) for unit, m in zip(promising, after, strict=False))
            best = promising[int(np.argmin(after))]
            chosen = (*chosen, best)
            if min(after) < 0:
                return chosen
            del gains[best]
        return ()

    def pruned(self, chosen: tuple[Unit, ...]) -> tuple[Unit, ...]:
        """Put back the units that the flip can do without."""
        while len(chosen) > 1:
            smaller = [chosen[:n] + chosen[n + 1 :] for n in range(len(chosen))]
            after = self._measure(smaller)
            if not after or min(after) >= 0:
                break
            chosen = smaller[int(np.argmin(after))]
        return chosen

    def _single_gains(self) -> dict[Unit, float]:
        decision, margin = self._decision, self.margins[frozenset()]
        units = decision.parts
        if self._known:
            units = [unit for unit in units if frozenset([unit]) in self.margins]
        elif len(units) >= self._budget and isinstance(decision.settings.unit, str):
            # Too many to try each: half of the budget finds the ones that matter.
            found, spent = refine(decision, max(3, self._budget // 2))
            self.spent += spent - 1
            drops = dict(zip(found.units, found.scores[0], strict=True))
            units = [unit for unit in units if unit in drops]
            self.margins.update((frozenset([unit]), float(margin - drops[unit])) for unit in units)
        after = self._measure([(unit,) for unit in units])
        return {unit: margin - m for unit, m in zip(units, after, strict=False)}

    def _measure(self, sets: Sequence[Sequence[Unit]]) -> list[float]:
        """The margins of as many of `sets`, from the first, as the budget allows."""
        keys = list(map(frozenset, sets))
        new = [key for key in dict.fromkeys(keys) if key not in self.margins]
        if new := new[: self._budget - self.spent]:
            scores = self._decision.scores(map(sorted, new))
            self.margins.update(zip(new, scores[:, 0].tolist(), strict=True))
            self.spent += len(new)
        known = next((n for n, key in enumerate(keys) if key not in self.margins), len(keys))
        return [self.margins[key] for key in keys[:known]]


def _within(part: Unit, unit: Unit) -> bool:
    return part.segment == unit.segment and unit.start <= part.start and part.end <= unit.end
