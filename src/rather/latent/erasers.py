"""Maps that take a concept out of hidden states. Concept values are numbered from 0."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from scipy.linalg import orth, pinvh
from sklearn.covariance import ledoit_wolf_shrinkage

from rather.core.affine import AffineMap
from rather.latent import probes
from rather.latent.head import Floats, Integers

# Fits an eraser to given states for any concept, so that controls can share the costly part.
Fitter: TypeAlias = Callable[[Integers], AffineMap]
# INLP has converged when this share of the gap between the values' mean states is left.
_CONVERGED = 0.01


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


def inlp(states: Floats) -> Fitter:
    """Iterative null-space projection (Ravfogel et al. 2020), run to convergence.

    Each round fits a probe and removes its directions, until the values have the same mean state.
    A probe's accuracy is no guide to that: it nears chance while much of the concept is left.
    As in the paper, the states are not centred for the projection, so it also moves their mean.
    """
    size = states.shape[1]
    standard = probes.standardised(states, states)

    def fit(values: Integers) -> AffineMap:
        left, basis = standard, np.empty((0, size))
        enough = _CONVERGED * np.linalg.norm(mean_differences(left, values))
        while len(basis) < size:
            weights = probes.fitted(left, values).coef_.astype(np.float64)
            # A softmax probe's rows are fixed only up to a common shift.
            weights = weights[1:] - weights[0] if len(weights) > 1 else weights
            new = _basis(weights - weights @ basis.T @ basis)[: size - len(basis)]
            left, basis = left - left @ new.T @ new, np.vstack([basis, new])
            if not new.any() or np.linalg.norm(mean_differences(left, values)) <= enough:
                break
        return AffineMap(method="inlp", centre=np.zeros(size), read=basis)

    return fit


ERASERS: dict[str, Callable[[Floats], Fitter]] = {"leace": leace, "inlp": inlp}


def random_like(eraser: AffineMap, random: np.random.Generator) -> AffineMap:
    """Erases as many directions as `eraser`, about the same centre, but chosen at random."""
    basis = _basis(random.standard_normal(eraser.read.shape))
    return replace(eraser, method="random", read=basis, write=None)


def _basis(rows: Floats) -> Floats:
    """Orthonormal rows with the same span; one row of zeros if there is none."""
    return np.asarray(orth(rows.T, rcond=1e-6).T) if rows.any() else np.zeros_like(rows[:1])
