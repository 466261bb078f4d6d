"""Maps that take a concept out of hidden states. Concept values are numbered from 0.

Erasing anything does some damage, so an effect counts only where it is beyond two controls: random
directions, and the concept shuffled within each label.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import stats
from scipy.linalg import orth, pinvh
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.linear_model import LogisticRegression

from rather.core import progress
from rather.core.drops import Floats, Integers, Mask
from rather.features.concepts import probes
from rather.features.concepts.affine import AffineMap

# Fits an eraser to given states for any concept, so that controls can share the costly part.
Fitter: TypeAlias = Callable[[Integers], AffineMap]
ERASERS = ("leace", "inlp")
# INLP has converged when this share of the gap between the values' mean states is left.
_CONVERGED = 0.01
# One in this many of INLP's rows is kept from its probes, to tell when to stop.
_CHECKED = 4


def mean_differences(states: Floats, values: Integers) -> Floats:
    """[value, d]: the mean state with each value, less the mean state without it."""
    having = (values == n for n in range(values.max() + 1))
    return np.array([states[has].mean(0) - states[~has].mean(0) for has in having])


def leace(states: Floats, shrinkage: float | None = None) -> Fitter:
    """Least-squares concept erasure (Belrose et al. 2023).

    No linear probe beats a constant once all values have the same mean state. Of the maps that
    make it so, this one moves the states least: it removes the span M of the mean differences,
    reading its amounts by (Mᵀ Σ⁻¹ M)⁻¹ Mᵀ Σ⁻¹. Unless `shrinkage` is 0, Σ is shrunk towards a
    sphere (by default as Ledoit and Wolf do): there are seldom many more rows than dimensions.
    """
    centre = states.mean(0)
    centred = states - centre
    share = ledoit_wolf_shrinkage(centred) if shrinkage is None else shrinkage
    covariance = centred.T @ centred / len(states)
    sphere = np.eye(len(centre)) * covariance.diagonal().mean()
    precision = pinvh((1 - share) * covariance + share * sphere, rtol=1e-10)

    def fit(values: Integers) -> AffineMap:
        span = _basis(mean_differences(centred, values)[1:])
        weighted = span @ precision
        read = pinvh(weighted @ span.T) @ weighted
        return AffineMap(method="leace", centre=centre, read=read, write=span)

    return fit


def inlp(states: Floats, rounds: int | None = None) -> Fitter:
    """Iterative null-space projection (Ravfogel et al. 2020).

    Each round fits a probe and removes its directions. With no `rounds` it runs until the values
    have the same mean state. The projection is about the mean state. The paper's is about zero,
    which shifts every logit, and that alone changes many predictions.
    """
    standard = probes.standardised(states, states)

    def fit(values: Integers) -> AffineMap:
        steps = _inlp_rounds(standard, values, converge=rounds is None)
        return _removing([new for _, new in itertools.islice(steps, rounds)], states)

    return fit


def inlp_to_floor(states: Floats, values: Integers, labels: Integers, check: Mask) -> AffineMap:
    """INLP, stopped once its probe does no better on the `check` rows than their labels do.

    A concept that goes with the label stays decodable for as long as the label does. To go on
    until chance, or until the values have the same mean state, would erase the decision itself.
    """
    standard = probes.standardised(states[~check], states[~check])
    unseen, truth = probes.standardised(states[check], states[~check]), values[check]
    floor = probes.label_auc(labels, values, check) + probes.auc_noise(truth)
    directions: list[Floats] = []
    for probe, new in _inlp_rounds(standard, values[~check], converge=True):
        enough = floor if directions else max(floor, probes.chance_limit(truth))
        if probes.auc(probe, unseen, truth) <= enough:
            break
        directions.append(new)
        unseen = unseen - unseen @ new.T @ new
    return _removing(directions, states)


def _inlp_rounds(
    left: Floats, values: Integers, converge: bool
) -> Iterator[tuple[LogisticRegression, Floats]]:
    """Each round's probe, and the orthonormal directions that it adds."""
    size = left.shape[1]
    basis, enough = np.empty((0, size)), _CONVERGED * np.linalg.norm(mean_differences(left, values))
    while len(basis) < size:
        probe = probes.fitted(left, values)
        weights = probe.coef_.astype(np.float64)
        # A softmax probe's rows are fixed only up to a common shift.
        weights = weights[1:] - weights[0] if len(weights) > 1 else weights
        new = _basis(weights - weights @ basis.T @ basis)[: size - len(basis)]
        if not new.any():
            return
        yield probe, new
        left, basis = left - left @ new.T @ new, np.vstack([basis, new])
        if converge and np.linalg.norm(mean_differences(left, values)) <= enough:
            return


def _removing(directions: list[Floats], states: Floats) -> AffineMap:
    basis = np.vstack(directions) if directions else np.zeros_like(states[:1])
    return AffineMap(method="inlp", centre=states.mean(0), read=basis)


def random_like(eraser: AffineMap, random: np.random.Generator) -> AffineMap:
    """Erases as many directions as `eraser`, about the same centre, but chosen at random."""
    if not eraser.rank:
        return eraser
    basis = _basis(random.standard_normal(eraser.read.shape))
    return replace(eraser, method="random", read=basis, write=None)


def _basis(rows: Floats) -> Floats:
    """Orthonormal rows with the same span; one row of zeros if there is none."""
    return np.asarray(orth(rows.T, rcond=1e-6).T) if rows.any() else np.zeros_like(rows[:1])


class Erasers(NamedTuple):
    real: AffineMap
    random: list[AffineMap]
    shuffled: list[AffineMap]
    # INLP's, which each control has too.
    rounds: int | None


def fitted_erasers(
    eraser: str | AffineMap,
    states: Floats,
    values: Integers,
    strata: Integers,
    rounds: int | None,
    draws: int,
    random: np.random.Generator,
) -> Erasers:
    """The eraser, fitted unless it is given, and `draws` of each control."""
    real = eraser if isinstance(eraser, AffineMap) else None
    if (real.method if real else eraser) == "leace":
        fitter = leace(states)
        real = real or fitter(values)
    else:
        check = probes.folds(states, values, _CHECKED, random) == 0
        if real is None and rounds is None:
            real = inlp_to_floor(states, values, strata, check)
        states, values, strata = states[~check], values[~check], strata[~check]
        real = real or inlp(states, rounds)(values)
        # A round takes one direction fewer than there are values.
        rounds = math.ceil(real.rank / values.max())
        fitter = inlp(states, rounds)
    progress.advance(1)
    erasers = Erasers(real, [], [], rounds)
    for _ in range(draws):
        erasers.random.append(random_like(real, random))
        erasers.shuffled.append(fitter(shuffled_within(strata, values, random)))
        progress.advance(1)
    return erasers


def shuffled_within(strata: Integers, values: Integers, random: np.random.Generator) -> Integers:
    shuffled = values.copy()
    for stratum in np.unique(strata):
        shuffled[strata == stratum] = random.permutation(values[strata == stratum])
    return shuffled


def is_beyond(real: Floats, draws: Floats, of_each: bool = True) -> Mask:
    """For each foil, whether the drops [row, foil] are beyond a control's [draw, row, foil].

    Two things are left to chance: which rows were measured, and which directions an eraser happens
    to find. The control's draws show the second, which a bootstrap over rows cannot see.
    Without `of_each`, the drops need only be beyond the control's mean, and not any likely draw.
    """
    sign = np.sign(real.mean(0))
    # A control that pulls the other way makes an effect no more credible.
    excess = sign * (real - np.where(sign * draws.mean((0, 1)) > 0, draws.mean(0), 0))
    freedom, count = max(len(real) - 1, 1), len(draws)
    of_rows = stats.t.ppf(0.975, freedom) * excess.std(0) / np.sqrt(freedom)
    of_draws = stats.t.ppf(0.975, count - 1) * draws.mean(1).std(0, ddof=1)
    noise = np.hypot(of_rows, of_draws * np.sqrt(1 + 1 / count if of_each else 1 / count))
    return np.asarray(excess.mean(0) > noise + 1e-9)
