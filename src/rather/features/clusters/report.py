"""From a folder of explanations to clusters of foils. It needs no model."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.tally import Tally
from rather.features.clusters import geometry
from rather.features.clusters.geometry import Indices, Rows
from rather.features.clusters.parts import Explained, Setup, explained
from rather.features.clusters.result import (
    FEW_CONTEXTS,
    Cluster,
    ClusterReport,
    Cue,
    Target,
    TightGroup,
)
from rather.jobs import Folder

_CUES, _EXAMPLES = 6, 2
# A word's mean is ranked as if it had scored 0 this many more times, so one context cannot lead.
_DOUBT = 3


def summarise(
    folder: Folder,
    *,
    clusters: int | None = None,
    embeddings: Rows | None = None,
    partial: bool = False,
    note: Callable[[str], None] = lambda message: None,
) -> ClusterReport:
    """`embeddings` has a row for each of the job's foils."""
    manifest, about = folder.manifest, folder.about(Setup)
    foils, seed = about.foils, manifest.settings["seed"]
    warnings, targets = list(about.warnings), []
    problems, doubts = Tally(), Tally()

    for fact in about.contexts:
        halves, count = (geometry.Concatenation(), geometry.Concatenation()), 0
        for context in explained(folder, fact, partial):
            if isinstance(context, str):
                problems.add(context)
            else:
                halves[count % 2].add(context.normalised())
                for doubt in context.first.warnings:
                    doubts.add(doubt)
                count += 1
        if count < 2 or sum(half.variance for half in halves) < 1e-9 * len(foils.words) * count:
            why = "fewer than two contexts are explained" if count < 2 else "all foils look alike"
            warnings.append(f"No clusters for {fact!r}: {why}.")
            continue
        note(f"Clustering the foils of {fact!r}.")
        good = (c for c in explained(folder, fact, partial) if not isinstance(c, str))
        rows = None if embeddings is None else embeddings[foils.rows(fact)]
        tags = tuple(about.tags.get(fact, ()))
        targets.append(
            _target(fact, tags, count, foils.of(fact), halves, good, rows, clusters, seed)
        )

    if not targets:
        reasons = (problem.text for problem in problems.commonest())
        raise RatherError(next(reasons, f"{warnings[-1]} Give more contexts, or others."))
    if (done := folder.done()) < manifest.size:
        warnings.append(f"Unfinished: {done:,} of {manifest.size:,} contexts are explained.")
    warnings += [f"Contexts left out ({p.rows:,}): {p.text}" for p in problems.commonest(3)]
    warnings += [f"In {d.rows:,} of the contexts: {d.text}" for d in doubts.commonest(3)]
    return ClusterReport(
        model=manifest.model,
        corpus=about.corpus,
        seed=seed,
        targets=tuple(targets),
        warnings=(*warnings, *folder.warnings, *_too_few(targets, manifest.settings["contexts"])),
    )


def _too_few(targets: Sequence[Target], asked: int) -> Iterator[str]:
    def listed(least: int, limit: int) -> str:
        return ", ".join(f"{t.fact} ({t.contexts})" for t in targets if least <= t.contexts < limit)

    if few := listed(0, FEW_CONTEXTS):
        yield (f"Fewer than {FEW_CONTEXTS} contexts: {few}. Give more text, or raise `contexts`.")
    if short := listed(FEW_CONTEXTS, asked):
        yield f"Fewer contexts than the {asked:,} asked for: {short}."


def _target(
    fact: str,
    tags: tuple[str, ...],
    contexts: int,
    foils: Sequence[str],
    halves: Sequence[geometry.Concatenation],
    again: Iterable[Explained],
    embeddings: Rows | None,
    count: int | None,
    seed: int,
) -> Target:
    count = count or max(2, round(math.sqrt(len(foils))))

    def clustered(rows: Rows, start: int = 0) -> tuple[Rows, Indices]:
        return rows, geometry.k_means(rows, count, seed + start)

    # Each starts elsewhere, or a shared start would pass for agreement.
    first, second = (clustered(half.rows(), 1 + n) for n, half in enumerate(halves))
    rows, labels = whole = clustered(np.hstack([first[0], second[0]]))
    control = None if embeddings is None else clustered(geometry.directions(embeddings), 3)
    stability = (geometry.overlaps(labels, first[1]) + geometry.overlaps(labels, second[1])) / 2
    overlap = None if control is None else geometry.overlaps(labels, control[1])

    variance = float(np.square(rows).sum(dtype=np.float64))
    members, tightness = [], []
    for label in range(len(stability)):
        inside = np.flatnonzero(labels == label)
        distances = np.square(rows[inside] - rows[inside].mean(0)).sum(1)
        members.append(inside[np.argsort(distances, kind="stable")])
        tightness.append(1 - float(distances.mean()) * len(rows) / variance)
    cues, examples = _evidence(again, members, foils)
    near = geometry.nearest(rows, np.arange(len(rows)))
    groups: list[list[TightGroup]] = [[] for _ in members]
    for tight, share in geometry.tight_groups(rows, (first[0], second[0])):
        groups[labels[tight[0]]].append(
            TightGroup(tuple(foils[row] for row in tight.tolist()), share)
        )

    clusters = [
        Cluster(
            foils=tuple(foils[row] for row in inside),
            tightness=tightness[n],
            stability=float(stability[n]),
            embedding_overlap=None if overlap is None else float(overlap[n]),
            relies_on=cues.best(n, above_usual=False),
            set_apart_by=cues.best(n, above_usual=True),
            examples=examples[n],
            groups=tuple(groups[n]),
        )
        for n, inside in enumerate(members)
    ]

    return Target(
        fact=fact,
        tags=tags,
        contexts=contexts,
        clusters=tuple(sorted(clusters, key=lambda cluster: -cluster.stability)),
        foils=tuple(foils),
        points=geometry.layout(rows, seed).astype(np.float64).round(4),
        neighbours=tuple(map(tuple, near.tolist())),
        variance_kept=min(1, variance / sum(half.variance for half in halves)),
        restarted=geometry.agreement(whole, clustered(rows, 4)).rand,
        halves=geometry.agreement(first, second),
        embeddings=None if control is None else geometry.agreement(whole, control),
    )


class _Cues:
    """For each context word, its summed scores: for each cluster, and last for all foils."""

    def __init__(self) -> None:
        self._sums: dict[str, Rows] = {}
        self._counts: Counter[str] = Counter()

    def add(self, context: Explanation, means: Rows) -> None:
        for unit, column in zip(context.units, means.T, strict=True):
            word = unit.text.strip().lower() or unit.text
            self._sums[word] = self._sums.get(word, 0) + column
            self._counts[word] += 1

    def best(self, cluster: int, above_usual: bool) -> tuple[Cue, ...]:
        counts, sums = self._counts, self._sums
        weights = {
            word: (total[cluster] - above_usual * total[-1]) / (counts[word] + _DOUBT)
            for word, total in sums.items()
        }
        return tuple(
            Cue(word, counts[word], *(float(sums[word][n]) / counts[word] for n in (cluster, -1)))
            for word in heapq.nlargest(_CUES, weights, key=weights.__getitem__)
            if weights[word] > 0
        )


def _evidence(
    contexts: Iterable[Explained], members: Sequence[Indices], foils: Sequence[str]
) -> tuple[_Cues, list[tuple[Explanation, ...]]]:
    """The context words' scores, and each cluster's examples."""
    cues = _Cues()
    kept: list[list[tuple[float, list[Explanation]]]] = [[] for _ in members]
    for context in contexts:
        scores = context.normalised()
        means = np.stack([*(scores[rows].mean(0) for rows in members), scores.mean(0)])
        cues.add(context.first, means)
        unusual = np.linalg.norm(means[:-1] - means[-1], axis=1).tolist()
        for best, rows, distance in zip(kept, members, unusual, strict=True):
            if len(best) < _EXAMPLES or distance > best[-1][0]:
                # The centre, and a foil half way out, so that the examples show the spread too.
                shown = (rows[0], rows[len(rows) // 2])
                best.append((distance, [context.against(row, foils[row]) for row in shown]))
                best[:] = sorted(best, key=lambda pair: -pair[0])[:_EXAMPLES]
    return cues, [tuple(pair[n] for n, (_, pair) in enumerate(best)) for best in kept]
