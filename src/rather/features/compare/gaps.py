"""The shift from one group to another, for each direction apart, so that none can cancel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from rather.core.effects import Estimate
from rather.core.intervals import wilson
from rather.core.units import Segment
from rather.features.compare.result import Change, Direction, Edited, Gap
from rather.latent.effects import FEWEST_ROWS, ranked, scored
from rather.latent.head import Floats, Integers

_EXAMPLES = 3
# The chance that a report has any clear gap where there is none.
_LEVEL = 0.02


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
    found, tested = [], bool(labels or fixed)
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
                Gap(fact=fact, foil=foil, clear=clear, source=key[0], target=key[1], **levels)
            )
        moved = sorted(rows, key=lambda row: -abs(row.change.before - row.change.after))
        found.append(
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
    return tuple(found)


def _contrasts(
    rows: Sequence[Measured], labels: Sequence[str]
) -> Iterator[tuple[str, str, list[int], Floats]]:
    """Each fact and foil, with the rows that it is measured on and their margins [row, 2]."""
    if not labels:
        places: dict[tuple[str, str], dict[int, Floats]] = {}
        for n, row in enumerate(rows):
            for foil, margins in zip(row.foils, row.margins.T, strict=True):
                places.setdefault((row.change.fact, foil), {})[n] = margins
        yield from ((*key, list(own), np.array([*own.values()])) for key, own in places.items())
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
    found = Estimate(value=mean, rows=len(values), low=mean - reach, high=mean + reach)
    return found, 2 * float(stats.t.sf(abs(mean) / error, count - 1))


def _share(hits: Floats, templates: Integers) -> Estimate:
    """Wilson's interval, as if each template were one row."""
    share, count = float(hits.mean()), int(templates.max()) + 1
    low, high = wilson(round(share * count), count)
    return Estimate(value=share, rows=len(hits), low=min(low, share), high=max(high, share))
