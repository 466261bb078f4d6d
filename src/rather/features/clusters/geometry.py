"""The mathematics of clustering foils, on arrays with a row for each foil."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import NearestNeighbors

from rather.features.clusters.result import Agreement

Rows: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]

WIDTH, NEIGHBOURS = 512, 10
# Neighbours are compared for this many foils, and t-SNE places this many.
_COMPARED, _LANDMARKS = 500, 1500
_FEW_FOR_TSNE = 30
# A group has at least this many foils, and this stability.
SMALLEST_GROUP, STABLE = 3, 2 / 3


class Concatenation:
    """Blocks of columns side by side, in bounded memory.

    Past twice `width` columns, they give way to their `width` principal components. Columns are
    centred, which changes no distance. `variance` is the sum of squares before any was lost.
    """

    def __init__(self, width: int = WIDTH) -> None:
        self._width = width
        self._blocks: list[Rows] = []
        self.variance = 0.0

    def add(self, block: Rows) -> None:
        self._blocks.append(centred := block - block.mean(0))
        self.variance += float(np.square(centred).sum(dtype=np.float64))
        if sum(kept.shape[1] for kept in self._blocks) > 2 * self._width:
            self._blocks = [self.rows()]

    def rows(self) -> Rows:
        return principal(np.hstack(self._blocks), self._width)


def principal(centred: Rows, count: int) -> Rows:
    """The rows on their first `count` principal axes, unless they have no more columns."""
    if centred.shape[1] <= count:
        return centred
    if len(centred) < centred.shape[1]:
        left, sizes, _ = np.linalg.svd(centred, full_matrices=False)
        return np.asarray(left * sizes)[:, :count]
    _, axes = np.linalg.eigh(centred.T @ centred)
    return np.asarray(centred @ axes[:, : -count - 1 : -1].copy())


def directions(rows: Rows) -> Rows:
    """Centred and at length 1. The length of an embedding mostly tells its frequency."""
    centred = (rows - rows.mean(0)).astype(np.float32)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-12))


def k_means(rows: Rows, count: int, seed: int) -> Indices:
    """Each row's cluster, from 0. Identical rows may leave fewer than `count`."""
    starts = int(np.clip(1_000_000 // (len(rows) * count), 1, 10))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = KMeans(count, n_init=starts, random_state=seed % 2**32).fit_predict(rows)
    return np.unique(labels, return_inverse=True)[1]


def overlaps(labels: Indices, others: Indices) -> Rows:
    """For each cluster in `labels`, its Jaccard index with the most similar in `others`."""
    shared = contingency_matrix(labels, others)
    return np.asarray((shared / (shared.sum(1)[:, None] + shared.sum(0) - shared)).max(1))


def nearest(rows: Rows, asked: Indices) -> Indices:
    """For each row in `asked`, the nearest other rows, the nearest first."""
    count = min(NEIGHBOURS, max(1, len(rows) // 3))
    with config_context(working_memory=128):
        index = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(rows)
        closest = index.kneighbors(rows[asked], return_distance=False)
    return np.array([near[near != row][:count] for row, near in zip(asked, closest, strict=True)])


def tight_groups(rows: Rows, halves: Sequence[Rows]) -> list[tuple[Indices, float]]:
    """Small sets of foils that are each other's nearest in both halves, with their stability.

    Nearness is by angle, since by distance the foils in the middle are near to everything.
    The borders of k-means change with its start, so a set may cross them.

    1. Each foil with its 2, 3, ... nearest in `rows` is a candidate.
    2. In a set of n, look up each member's n - 1 nearest. The stability is the share of them that
       are members too, in the half where it is lower. No one member's share may be under a half,
       or a tight set would take in a stranger.
    3. Stable sets are kept, the largest first, unless they share a foil with one already kept.
    """
    whole, *split = (nearest(directions(view), np.arange(len(rows))) for view in (rows, *halves))
    free, groups = np.full(len(whole), True), []
    for size in range(whole.shape[1] + 1, SMALLEST_GROUP - 1, -1):
        sets = np.column_stack([np.arange(len(whole)), whole[:, : size - 1]])
        inside = [(near[sets, : size - 1, None] == sets[:, None, None]).any(3) for near in split]
        stability = np.min([hits.mean((1, 2)) for hits in inside], axis=0)
        weakest = np.min([hits.mean(2) for hits in inside], axis=(0, 2))
        stable = np.flatnonzero((stability >= STABLE) & (weakest >= 0.5))
        for row in stable[np.argsort(-stability[stable], kind="stable")]:
            if free[sets[row]].all():
                free[sets[row]] = False
                groups.append((sets[row], float(stability[row])))
    return sorted(groups, key=lambda group: -group[1])


def agreement(first: tuple[Rows, Indices], second: tuple[Rows, Indices]) -> Agreement:
    """Of two representations of the same foils, each with its clusters."""
    asked = _spread(len(first[0]), _COMPARED)
    near, also_near = nearest(first[0], asked), nearest(second[0], asked)
    common = (near[:, :, None] == also_near[:, None]).any(2).mean()
    return Agreement(float(adjusted_rand_score(first[1], second[1])), float(common))


def layout(rows: Rows, seed: int) -> Rows:
    """A map in the unit square, made without the clusters.

    t-SNE places a sample, and every other foil stands by the nearest ones of that sample.
    """
    rows = principal(rows, 64)
    if len(rows) < _FEW_FOR_TSNE or np.linalg.matrix_rank(rows) < 2:
        flat = principal(rows, 2)
        points = np.pad(flat, ((0, 0), (0, 2 - flat.shape[1])))
    else:
        chosen = _spread(len(rows), _LANDMARKS)
        perplexity = min(20, len(chosen) / 5)
        tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=seed % 2**32)
        places = tsne.fit_transform(rows[chosen])
        near = NearestNeighbors(n_neighbors=4).fit(rows[chosen]).kneighbors(rows)[1]
        # Drawn towards the next nearest, but never out into the empty space between groups.
        pull = places[near[:, 1:]].mean(1) - places[near[:, 0]]
        reach = 0.015 * np.ptp(places)
        pull *= reach / (2 * reach + np.linalg.norm(pull, axis=1, keepdims=True))
        jitter = np.random.default_rng(seed).normal(0, reach / 4, pull.shape)
        points = places[near[:, 0]] + pull + jitter
        points[chosen] = places
    points = points - (points.min(0) + points.max(0)) / 2
    return np.asarray(0.5 + points / (np.ptp(points) or 1))


def _spread(size: int, count: int) -> Indices:
    return np.unique(np.linspace(0, size - 1, count).round().astype(np.int64))
