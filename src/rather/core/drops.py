"""From scores of outcomes to mean effects on each fact against each foil."""

from collections.abc import Iterable, Sequence
from typing import Final, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from rather.core.effects import Effect, Estimate
from rather.core.errors import RatherError, unknown
from rather.core.outcomes import REST, Foil, members

DELTA: Final = "pairwise-probability"
ABSENCE = "its absence"
# With fewer rows, a bootstrap interval is far too narrow.
FEWEST_ROWS = 5
# No effect is called clear on fewer rows than this.
ENOUGH_ROWS = 10
_RESAMPLES, _AT_ONCE = 1000, 100
E = TypeVar("E", bound=Effect)
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


class FactRows(NamedTuple):
    """One fact, the rows to average over, and each foil's outcomes by its name."""

    fact: int
    rows: Integers
    foils: dict[str, list[int]]

    def scores(self, table: Floats, score: str = DELTA) -> Floats:
        """[row, foil], from log-probabilities [input, outcome]. A row's constant does not count."""
        logs = table[self.rows]
        foils = [np.logaddexp.reduce(logs[:, foil], axis=1) for foil in self.foils.values()]
        return scored(logs[:, [self.fact]] - np.column_stack(foils), score)


def scored(margins: Floats, score: str) -> Floats:
    return np.asarray(expit(margins)) if score == DELTA else margins


def checked_score(score: str) -> Literal["pairwise-probability", "margin"]:
    if score not in (DELTA, "margin"):
        raise unknown("score", score, (DELTA, "margin"))
    return DELTA if score == DELTA else "margin"


def position(label: object, labels: Sequence[str]) -> int:
    """A label's place, from its name in any case, or else from its number."""
    for spelling in (str, str.casefold):
        if (name := spelling(str(label))) in (names := list(map(spelling, labels))):
            return names.index(name)
    if type(label) is int and 0 <= label < len(labels):
        return label
    raise unknown("label", label, labels)


def predictions(table: Floats, size: int) -> Mask:
    """[input, label]: the top label, or in a multi-label table each that beats its absence."""
    if table.shape[1] > size:
        return table[:, :size] > table[:, size:]
    return np.asarray(table.argmax(1)[:, None] == np.arange(size))


def decisions(predicted: Mask) -> Integers:
    """One number for each row of `predictions`, the same where the same labels are predicted."""
    return np.unique(predicted, axis=0, return_inverse=True)[1].ravel()


def rows_by_fact(
    table: Floats,
    labels: Sequence[str],
    fact: object = None,
    foils: Sequence[Foil] | None = None,
    predicted_only: bool = False,
) -> list[FactRows]:
    """The rows predicted as each label, or as `fact` alone.

    Unless `predicted_only`, a lone input is asked about `fact` whatever was predicted for it.
    """
    size = len(labels)
    if table.shape[1] > size and foils is not None:
        raise RatherError(
            "Here each label of a multi-label model meets its absence. Leave out `foils`."
        )
    predicted, facts = predictions(table, size), []
    if len(table) == 1 and fact is not None and not predicted_only:
        predicted[:] = True
    for at in range(size) if fact is None else [position(fact, labels)]:
        rows = np.flatnonzero(predicted[:, at])
        others = [n for n in range(size) if n != at]
        named = {ABSENCE: [size + at]} if table.shape[1] > size else {}
        for foil in () if named else labels if foils is None else foils:
            if foil is REST:
                named[str(REST)] = others
            elif at not in (group := [position(name, labels) for name in members(foil)]):
                named[" | ".join(labels[n] for n in group)] = sorted(set(group))
        if len(rows) and named:
            facts.append(FactRows(at, rows, named))
    if not facts:
        what = "a fact" if fact is None else repr(str(fact))
        raise RatherError(
            f"No row is predicted as {what} with a foil left. Change `fact` or `foils`."
        )
    return facts


def estimates(values: Floats, seed: int = 0) -> list[Estimate]:
    """The mean of each column, with a percentile bootstrap over the rows."""
    rows, means = len(values), values.mean(0).tolist()
    if rows < FEWEST_ROWS:
        return [Estimate(value=mean, rows=rows) for mean in means]
    random = np.random.default_rng(seed)
    # A resample as counts of rows, so that all columns cost one matrix product.
    resampled = [
        random.multinomial(rows, np.full(rows, 1 / rows), _AT_ONCE) @ values / rows
        for _ in range(_RESAMPLES // _AT_ONCE)
    ]
    lows, highs = np.quantile(np.vstack(resampled), [0.025, 0.975], axis=0).tolist()
    return [
        Estimate(value=mean, rows=rows, low=low, high=high)
        for mean, low, high in zip(means, lows, highs, strict=True)
    ]


def drops(
    fact: str, foils: Iterable[str], before: Floats, after: Floats, seed: int = 0
) -> list[Effect]:
    """The effect against each foil, from scores [row, foil]."""
    means = zip(before.mean(0).tolist(), after.mean(0).tolist(), strict=True)
    return [
        Effect(fact=fact, foil=foil, before=first, after=second, **vars(drop))
        for foil, (first, second), drop in zip(
            foils, means, estimates(before - after, seed), strict=True
        )
    ]


def mean_drops(
    facts: Iterable[FactRows],
    labels: Sequence[str],
    before: Floats,
    after: Floats,
    score: str = DELTA,
) -> tuple[Effect, ...]:
    """Every fact's effects, ranked, from log-probabilities [input, outcome]."""
    scores = ((rows, rows.scores(before, score), rows.scores(after, score)) for rows in facts)
    return ranked(
        effect
        for rows, first, second in scores
        for effect in drops(labels[rows.fact], rows.foils, first, second)
    )


def ranked(effects: Iterable[E]) -> tuple[E, ...]:
    return tuple(sorted(effects, key=lambda effect: -effect.value))
