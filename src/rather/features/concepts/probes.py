"""Linear probes: can a concept be read from the states? Concept values are numbered from 0."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import ThreadpoolController

from rather.core.drops import Floats, Integers, Mask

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
    scores = probe.decision_function(states)
    return _auc(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, values)


def _auc(scores: Floats, values: Integers) -> float:
    """From scores [row, value]: the mean of each value against the rest."""
    return float(np.mean([roc_auc_score(values == n, column) for n, column in enumerate(scores.T)]))


def cross_validated(states: Floats, values: Integers, fold: Integers) -> float:
    """The mean AUC on each fold, of a probe fitted to the others."""
    tests = (fold == n for n in np.unique(fold))
    return float(
        np.mean([auc(fitted(states[~t], values[~t]), states[t], values[t]) for t in tests])
    )


def label_auc(labels: Integers, values: Integers, test: Mask) -> float:
    """The AUC on the `test` rows of knowing the label, and each value's share of it elsewhere."""
    counts = np.zeros((labels.max() + 1, values.max() + 1))
    np.add.at(counts, (labels[~test], values[~test]), 1)
    # One more row of the usual mix, so that an unseen label has shares too.
    counts += counts.sum(0) / counts.sum()
    shares = counts / counts.sum(1, keepdims=True)
    return max(0.5, _auc(shares[labels[test]], values[test]))


def auc_noise(values: Integers) -> float:
    """The standard error of an AUC at chance, from that of the Mann-Whitney statistic."""
    counts = np.bincount(values)
    variance = (len(values) + 1) / (12 * counts * (len(values) - counts))
    return float(np.sqrt(variance.mean() / (len(counts) - 1)))


def chance_limit(values: Integers) -> float:
    """The highest cross-validated AUC that is no sign of the concept."""
    # Folds share training rows, which doubles the variance.
    return max(_WEAKEST, 0.5 + 2 * 2**0.5 * auc_noise(values))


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
