"""Linear probes: can a concept be read from the states? Concept values are numbered from 0."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import ThreadpoolController

from rather.latent.head import Floats, Integers

FOLDS = 5
# A weaker probe than this is too poor a guide to the concept, however many rows show it.
_WEAKEST = 0.6
_POOLS = ThreadpoolController()


def standardised(states: Floats, like: Floats) -> Floats:
    """Centred, and in units of the spread of `like`, so that probes are blind to scale.

    One unit serves all dimensions, which keeps their angles.
    """
    return np.asarray((states - states.mean(0)) / (np.sqrt(like.var(0).mean()) or 1))


def fitted(states: Floats, values: Integers) -> LogisticRegression:
    """Class-balanced, or a probe would do best by never predicting a rare value."""
    probe = LogisticRegression(C=0.1, class_weight="balanced", max_iter=200)
    with (
        # NumPy and SciPy each have a pool of threads, and taking turns they are ten times slower.
        _POOLS.limit(limits=1, user_api="blas"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return probe.fit(states.astype(np.float32), values)


def auc(probe: LogisticRegression, states: Floats, values: Integers) -> float:
    """With more than two values, the mean of each against the rest."""
    scores = probe.decision_function(states)
    if scores.ndim == 1:
        return float(roc_auc_score(values, scores))
    return float(np.mean([roc_auc_score(values == n, own) for n, own in enumerate(scores.T)]))


def cross_validated(states: Floats, values: Integers, fold: Integers) -> float:
    """The mean AUC on each fold, of a probe fitted to the others."""
    tests = (fold == n for n in np.unique(fold))
    return float(
        np.mean([auc(fitted(states[~t], values[~t]), states[t], values[t]) for t in tests])
    )


def chance_limit(values: Integers) -> float:
    """The highest cross-validated AUC that is no sign of the concept."""
    counts = np.bincount(values)
    # The variance of the Mann-Whitney statistic; folds share training rows, which doubles it.
    variance = 2 * (len(values) + 1) / (12 * counts * (len(values) - counts))
    return max(_WEAKEST, 0.5 + 2 * float(np.sqrt(variance.mean() / (len(counts) - 1))))


def copies(states: Floats) -> Integers:
    """For each row, the first row that has the same state."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), n) for n, row in enumerate(states)])


def folds(states: Floats, values: Integers, count: int, random: np.random.Generator) -> Integers:
    """Each row's fold. Every value is spread evenly, and copies of a row stay together."""
    originals = copies(states)
    order = random.permutation(np.unique(originals))
    order = order[np.argsort(values[order], kind="stable")]
    fold = np.empty(len(values), np.intp)
    fold[order] = np.arange(len(order)) % count
    return fold[originals]
