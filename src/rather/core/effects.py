"""Effects on a fact against a foil, and the results that are tables of them."""

from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeAlias, TypeVar

from rather.core.errors import unknown
from rather.core.explanation import ModelInfo
from rather.core.options import at_least
from rather.core.result import Result
from rather.core.units import Segment, Unit

# "no finding" is said only where there were rows enough to show one.
Verdict: TypeAlias = Literal["finding", "no finding", "too few rows", "not tested"]
# Intervals wider than this leave an effect open. At even odds, the two are the same.
TOLERANCE = {"pairwise-probability": 0.05, "margin": 0.2}


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A mean over `rows` rows, with its 95% interval. Too few rows give no interval."""

    value: float
    rows: int
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Effect(Estimate):
    """What an intervention does to `fact` against `foil`.

    Unless the measure is KL, `value` is the mean score `before` it less the mean score `after` it:
    positive where what was removed favours the fact.
    """

    fact: str
    foil: str
    before: float | None = None
    after: float | None = None


E = TypeVar("E", bound=Effect)


@dataclass(frozen=True, kw_only=True, repr=False)
class Effects(Generic[E], Result):
    """An effect for each fact and foil, largest first. `result[fact, foil]` is one of them."""

    effects: tuple[E, ...]
    measure: Literal["pairwise-probability", "margin", "kl"]
    # How many rows the effects were measured on.
    rows: int
    # None for plain arrays.
    model: ModelInfo | None = None
    # How the data was read.
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __getitem__(self, pair: tuple[str, str]) -> E:
        fact, foil = pair
        return _named("foil", foil, self.top(len(self.effects), fact))[0]

    def top(self, count: int = 5, fact: str | None = None) -> list[E]:
        """The largest effects, of all facts or of one."""
        effects = list(self.effects)
        chosen = effects if fact is None else _named("fact", fact, effects)
        return chosen[: at_least(0, "count", count)]

    def __repr__(self) -> str:
        top = ", ".join(f"{e.fact!r} / {e.foil!r} {e.value:+.3f}" for e in self.top(3))
        return f"<{type(self).__name__}: {len(self.effects)} pairs; top: {top}>"


def _named(side: str, name: str, effects: list[E]) -> list[E]:
    for spelling in (str, str.casefold):
        if matching := [e for e in effects if spelling(getattr(e, side)) == spelling(name)]:
            return matching
    raise unknown(side, name, [getattr(effect, side) for effect in effects])


@dataclass(frozen=True, kw_only=True, repr=False)
class FoilRanking(Effects[Effect]):
    """Which foils a factor is used against; with no factor, what the projection alone changes."""

    FORMAT: ClassVar[str] = "foil-ranking"

    factor: str | None = None
    erase: str | None = None
    # For one input: its texts, and where the factor is in them.
    segments: tuple[Segment, ...] = ()
    units: tuple[Unit, ...] = ()
