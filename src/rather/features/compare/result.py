"""How a model's decisions change when its inputs are edited."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import computed_field
from scipy import stats

from rather.core.drops import ENOUGH_ROWS, FEWEST_ROWS, Floats, Integers, ranked, scored
from rather.core.effects import TOLERANCE, Effect, Effects, Estimate, Verdict
from rather.core.tally import wilson
from rather.core.units import Segment

# Where a larger share of the decisions changes, that is a finding whatever the mean shift is.
FEW_FLIPS = 0.05
_EXAMPLES = 3
# The chance that a report has any clear gap where there is none.
_LEVEL = 0.02


@dataclass(frozen=True, kw_only=True)
class Change:
    """One row's score before and after its edit, against the foil for which it moved most."""

    line: int
    fact: str
    foil: str
    before: float
    after: float
    # Whether the edit changes which of the fact and the foils wins.
    flipped: bool


@dataclass(frozen=True, kw_only=True)
class GroupGap(Effect):
    """The mean shift from one group to another: positive where the second group costs the fact."""

    # Whether it is beyond chance, allowing for all the gaps tried.
    clear: bool
    source: str = ""
    target: str = ""


@dataclass(frozen=True)
class Edited:
    change: Change
    segments: tuple[Segment, ...]
    edited: tuple[Segment, ...]


@dataclass(frozen=True, kw_only=True)
class Direction:
    """What happens when texts about the group `source` are about `target` instead."""

    source: str
    target: str
    gaps: tuple[GroupGap, ...]
    # The share of the rows whose decision changes.
    flipped: Estimate
    # The rows that move most.
    examples: tuple[Edited, ...]
    # How many of the rows differ in more than their group.
    templates: int | None = None
    # False where the model chose the sides, which no test allows for.
    tested: bool = True

    @property
    def unstable(self) -> bool:
        """Whether many decisions change, even if their shifts cancel in the mean."""
        enough = any(gap.low is not None for gap in self.gaps)
        return enough and (self.flipped.low or 0) > FEW_FLIPS


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Effects[Effect]):
    """How the score of each fact and foil changes from inputs to their edited counterparts."""

    FORMAT: ClassVar[str] = "comparison"

    # For groups, the gaps of every direction: none is pooled with its reverse.
    effects: tuple[GroupGap | Effect, ...]
    changes: tuple[Change, ...]
    # For one input: its texts, and the edited ones.
    segments: tuple[Segment, ...] = ()
    edited: tuple[Segment, ...] = ()
    directions: tuple[Direction, ...] = ()
    # The rows that had nothing to swap.
    unswapped: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        """Whether the model treats the groups differently. Other edits are measured, not tested."""
        if not self.directions or not all(way.tested for way in self.directions):
            return "not tested"
        if any(way.unstable or any(gap.clear for gap in way.gaps) for way in self.directions):
            return "finding"
        return "too few rows" if open_directions(self) else "no finding"


def open_directions(result: Comparison) -> list[Direction]:
    """Those whose rows cannot rule a gap out. The reverse may do it, if no decision changes."""

    def settled(way: Direction) -> bool:
        ends = (end for gap in way.gaps for end in (gap.low, gap.high))
        narrow = all(end is not None and abs(end) <= TOLERANCE[result.measure] for end in ends)
        return narrow and (way.templates or way.flipped.rows) >= ENOUGH_ROWS

    done = {(way.source, way.target) for way in result.directions if settled(way)}
    return [
        way
        for way in result.directions
        if not settled(way) and (way.flipped.value or (way.target, way.source) not in done)
    ]


class Measured(NamedTuple):
    """One pair. `margins` is [before or after, foil], of the fact against each of `foils`."""

    change: Change
    foils: Sequence[str]
    margins: Floats
    template: str
    texts: tuple[tuple[Segment, ...], tuple[Segment, ...]]


def directions(
    measured: dict[tuple[str, str], list[Measured]], labels: Sequence[str], score: str, fixed: bool
) -> tuple[Direction, ...]:
    """With `labels`, each row has margins for them all. `fixed` says that the user chose the sides.

    Sides that the model chose are partly luck, which any edit undoes. So a shift is measured on all
    rows where the margins allow that, and otherwise is never called clear.
    """
    cells = {key: list(_contrasts(rows, labels)) for key, rows in measured.items()}
    tests = len({(frozenset(key), frozenset(cell[:2])) for key in cells for cell in cells[key]})
    ways, tested = [], bool(labels or fixed)
    for key, rows in measured.items():
        templates = np.unique([row.template for row in rows], return_inverse=True)[1]
        gaps = []
        for fact, foil, which, margins in cells[key]:
            before, after = scored(margins, score).T
            shift, chance = _mean(before - after, templates[which])
            clear = tested and chance * tests < _LEVEL
            levels = vars(shift).copy()
            levels.update(before=float(before.mean()), after=float(after.mean()))
            gaps.append(
                GroupGap(fact=fact, foil=foil, clear=clear, source=key[0], target=key[1], **levels)
            )
        moved = sorted(rows, key=lambda row: -abs(row.change.before - row.change.after))
        ways.append(
            Direction(
                source=key[0],
                target=key[1],
                gaps=ranked(gaps),
                flipped=_share(np.array([row.change.flipped for row in rows], float), templates),
                examples=tuple(Edited(row.change, *row.texts) for row in moved[:_EXAMPLES]),
                templates=int(templates.max()) + 1,
                tested=tested,
            )
        )
    return tuple(ways)


def _contrasts(
    rows: Sequence[Measured], labels: Sequence[str]
) -> Iterator[tuple[str, str, list[int], Floats]]:
    """Each fact and foil, with the rows that it is measured on and their margins [row, 2]."""
    if not labels:
        places: dict[tuple[str, str], dict[int, Floats]] = {}
        for n, row in enumerate(rows):
            for foil, margins in zip(row.foils, row.margins.T, strict=True):
                places.setdefault((row.change.fact, foil), {})[n] = margins
        yield from ((*key, list(at), np.array([*at.values()])) for key, at in places.items())
        return
    # [label, row, 2]: log-probabilities, but for a constant of each input's.
    table = np.zeros((len(labels), len(rows), 2))
    for n, row in enumerate(rows):
        table[list(map(labels.index, row.foils)), n] = -row.margins.T
    predicted = {row.change.fact for row in rows}
    for a, fact in enumerate(labels):
        for b, foil in enumerate(labels):
            if a != b and (fact in predicted or foil in predicted):
                yield fact, foil, list(range(len(rows))), table[a] - table[b]


def _mean(values: Floats, templates: Integers) -> tuple[Estimate, float]:
    """With an interval in which each template counts once, and the chance of so large a mean."""
    mean, count = float(values.mean()), len(np.unique(templates))
    if count < FEWEST_ROWS:
        return Estimate(value=mean, rows=len(values)), 1.0
    sums = np.bincount(templates, values - mean)
    error = max(float(np.sqrt(sums @ sums * count / (count - 1))) / len(values), 1e-7)
    reach = error * float(stats.t.ppf(0.975, count - 1))
    estimate = Estimate(value=mean, rows=len(values), low=mean - reach, high=mean + reach)
    return estimate, 2 * float(stats.t.sf(abs(mean) / error, count - 1))


def _share(hits: Floats, templates: Integers) -> Estimate:
    """Wilson's interval, as if each template were one row."""
    share, count = float(hits.mean()), int(templates.max()) + 1
    low, high = wilson(round(share * count), count)
    return Estimate(value=share, rows=len(hits), low=min(low, share), high=max(high, share))
