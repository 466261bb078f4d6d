"""score(input) − score(input with the whole unit erased).

Under a budget it erases passages first, then the sentences and words within those that matter.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from rather.core import progress
from rather.core.errors import RatherError
from rather.core.units import Unit
from rather.methods.attribution import Attribution
from rather.models.decision import Decision, scores_of
from rather.models.readout import Scores

_BRANCHES = 4
# If its parts together show less than this share of a passage's effect, they stand in for one
# another, and the passage is the honest unit.
_REDUNDANT = 0.25


def attribute(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    affordable = [decision for decision in decisions if not _over_budget(decision)]
    erasures = [[(), *([unit] for unit in decision.units)] for decision in affordable]
    scores = dict(zip(affordable, scores_of(affordable, erasures, bounds=True), strict=True))
    for decision in decisions:
        if decision in scores:
            yield Attribution(decision.units, (scores[decision][0] - scores[decision][1:]).T)
            continue
        refined, _ = refine(decision, budget := decision.budget or 0)
        decision.warn(
            f"The input has {len(decision.units):,} units, so erasure went from passages to their "
            f"parts in {budget} passes. Those that mattered less are scored whole. "
            f"`budget={decision.cost(len(decision.units) + 1)}` scores every unit."
        )
        yield refined


def _over_budget(decision: Decision) -> bool:
    budget = decision.budget
    return budget is not None and len(decision.units) + 1 > budget


class _ErasedRun(NamedTuple):
    """A run of the decision's units, and the drop in score when they are erased as one."""

    indices: range
    drop: Scores

    @property
    def effect(self) -> float:
        return float(np.abs(self.drop).max())


def refine(decision: Decision, budget: int) -> tuple[Attribution, int]:
    """Units that do not overlap, each with its own real erasure; and the passes spent."""
    units, segments = decision.parts, decision.encoded.question.segments
    if not isinstance(decision.settings.unit, str):
        raise RatherError(f"Your {len(units)} spans need {len(units) + 1} passes. Raise `budget`.")
    strengths = _break_strengths(decision)

    def span(run: range) -> Unit:
        first, last = units[run[0]], units[run[-1]]
        return Unit.of(segments, first.segment, first.start, last.end)

    # A unit never crosses a segment, so each needs a pass of its own.
    starts = [n for n, unit in enumerate(units) if not n or unit.segment != units[n - 1].segment]
    runs = [range(*ends) for ends in itertools.pairwise([*starts, len(units)])]
    if len(runs) >= budget:
        raise RatherError(
            f"The input's {len(runs)} segments need a budget of {len(runs) + 1} or more. "
            "Raise `budget`, or choose a `segment`."
        )
    while len(runs) < min(budget // _BRANCHES, len(units)):
        longest = max(runs, key=len)
        runs = [run for run in runs if run is not longest] + _cut(longest, 2, strengths)
    runs.sort(key=lambda run: run.start)

    progress.expect(budget)
    whole, *erased = decision.scores([(), *([span(run)] for run in runs)], bounds=True)
    waiting = [_ErasedRun(run, whole - score) for run, score in zip(runs, erased, strict=True)]
    final, spent = [], 1 + len(runs)
    while waiting and budget - spent >= 2:
        parent = waiting.pop(max(range(len(waiting)), key=lambda n: waiting[n].effect))
        parts = []
        if len(parent.indices) > 1:
            runs = _cut(parent.indices, min(_BRANCHES, budget - spent), strengths)
            drops = whole - decision.scores([[span(run)] for run in runs], bounds=True)
            parts = list(map(_ErasedRun, runs, drops))
            spent += len(runs)
        if not parts or sum(part.effect for part in parts) < _REDUNDANT * parent.effect:
            final.append(parent)
        else:
            waiting += parts

    passages = sorted(final + waiting, key=lambda passage: passage.indices.start)
    scores = np.stack([passage.drop for passage in passages], axis=1)
    return Attribution([span(passage.indices) for passage in passages], scores), spent


def _break_strengths(decision: Decision) -> list[int]:
    """How natural a cut before each unit is: paragraph 4, line 3, sentence 2, clause 1."""
    texts = decision.encoded.question.texts
    sentences = {(unit.segment, unit.start) for unit in decision.alignment.split("sentence")}
    strengths = [0]
    for before, unit in itertools.pairwise(decision.parts):
        lines = min(texts[unit.segment].count("\n", before.end, unit.start), 2)
        sentence = (unit.segment, unit.start) in sentences
        clause = regex.search(r"[,;:，、；]$", before.text) is not None
        strengths.append(2 + lines if lines or sentence else int(clause))
    return strengths


def _cut(run: range, pieces: int, strengths: Sequence[int]) -> list[range]:
    """Up to `pieces` runs of similar length, cut at the strongest breaks near the even places."""
    if len(run) <= pieces:
        return [range(n, n + 1) for n in run]
    step = len(run) / pieces
    cuts = set()
    for even in (run.start + step * n for n in range(1, pieces)):
        near = [n for n in run[1:] if abs(n - even) <= max(0.7 * step, 0.5)]
        cuts.add(max(near, key=lambda n, even=even: (strengths[n], -abs(n - even))))  # type: ignore[misc]
    return [range(*ends) for ends in itertools.pairwise([run.start, *sorted(cuts), run.stop])]
