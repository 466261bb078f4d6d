"""How a model's decisions change when its inputs are edited."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import computed_field

from rather.core.effects import TOLERANCE, Effect, Effects, Estimate, Verdict
from rather.core.units import Segment
from rather.latent.effects import ENOUGH_ROWS

# Where a larger share of the decisions changes, that is a finding whatever the mean shift is.
FEW_FLIPS = 0.05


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
class Gap(Effect):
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
    gaps: tuple[Gap, ...]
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
    effects: tuple[Gap | Effect, ...]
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
        if not self.directions or not all(each.tested for each in self.directions):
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
