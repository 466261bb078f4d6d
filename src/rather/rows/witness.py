"""Holds a job to one model, where no digest of weights can: a function may change at any time.

1. A few probes are asked at the start, and again before each part is stored.
2. Before a stored row is kept, today's model must give its decision and its strongest erasure.
3. One row of each stored part is done again in full.

Weights have a digest, but hooks and patches are not in it. So step 2 is also taken for one part.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from rather.core.errors import Outage, isolating
from rather.core.explanation import Explanation, ModelInfo
from rather.core.question import Input
from rather.jobs import Record
from rather.jobs.folder import CHANGED_MODEL, OtherJob
from rather.jobs.runner import Work, Workers

if TYPE_CHECKING:
    from rather.model import Model
    from rather.operations import Decision

# For each of some inputs, the probabilities of its likeliest outcomes. Empty if it failed.
Answers: TypeAlias = Sequence[Mapping[str, float]]
# A question, and the record that is stored for it.
Row: TypeAlias = tuple[Any, Record]


class RowGap(NamedTuple):
    """How far today's answers are from a stored row's, on its own text and with parts erased."""

    unedited: float = 0
    edited: float = 0


# For each row, by a pass or two.
Gaps: TypeAlias = Callable[["Model", Sequence[Row]], Sequence[RowGap]]


class _Slack(NamedTuple):
    """The gaps, in nats, that are put down to rounding or to batching."""

    probes: float  # their mean
    kept: float  # past this, a row is done again
    changed: float  # past this, it speaks for another model


_FUNCTION, _FLOAT32 = _Slack(1e-3, 1e-3, 0.1), _Slack(0, 0.01, 0.1)
_HALF_OR_SERVED = _Slack(0.1, 0.5, 0.5)
_PROBES, _SERVER_PROBES = 32, 4
# So many of them are asked again for each part.
_WATCHED = 5
# A server's rows may all be too long, or leave it in no doubt. This leaves it a choice.
_OPEN_ENDED = "It is a good day to"
_ASKINGS = 3
# Noise that was measured on a few askings is at times this much larger.
_NOISE_FACTOR = 4
_RAREST = 1e-6


class Witness:
    """The model of a job that starts now. `inputs` are the job's, and are read lazily."""

    def __init__(
        self,
        workers: Workers["Model"],
        info: ModelInfo,
        inputs: Iterable[Input],
        work: Work["Model"],
        gaps: Gaps | None,
    ) -> None:
        self._ask, self._info, self._work, self._gaps = workers.ask, info, work, gaps
        self._probes = list(itertools.islice(inputs, _SERVER_PROBES if info.server else _PROBES))
        self._probes += [_OPEN_ENDED] if info.server else []
        self.fingerprint, self.answers = self._identify(self._probes)
        self._weighed = bool(self._probes) and not self.answers
        self._is_function = not (self._weighed or info.server)
        exact = self._weighed and info.precise
        self._slack = _FUNCTION if self._is_function else _FLOAT32 if exact else _HALF_OR_SERVED
        answered = [n for n, answer in enumerate(self.answers) if answer][:_WATCHED]
        self._watched = [self._probes[n] for n in answered]
        self._expected = [self.answers[n] for n in answered]
        again = [self._identify(self._watched)[1] for _ in range(_ASKINGS - 1) if answered]
        distances = (self._distance(self._expected, reply) for reply in again)
        self._noise = max(filter(math.isfinite, distances), default=0)
        self._parts_checked = 0

    def knows(self, stored: Answers) -> bool:
        """Whether the model may be the one that gave these answers to the probes."""
        if self._weighed:
            return False
        return not any(stored) or self._gives(self._probes, stored)

    def confirm(self) -> None:
        """Stop, unless the model is still the one that the job began with."""
        if self._watched and not self._gives(self._watched, self._expected):
            raise Outage(
                "The model's answers changed while the job ran, so its last rows were dropped.\n"
                "Bring the first model back and repeat the command, or start again with "
                "`overwrite=True`."
            )

    def stale(self, rows: Sequence[Row], current: bool) -> list[int]:
        """Which of a part's rows to do again. Unless `current`, an earlier version scored them."""
        if not rows or (self._weighed and (self._parts_checked or not current)):
            return []
        self._parts_checked += 1
        gaps = [RowGap()] * len(rows)
        if self._gaps:
            gaps = self._ask(functools.partial(_isolated, gaps=self._gaps, rows=rows))
        first = next((n for n, (_, record) in enumerate(rows) if scored(record)), None)
        if not self._weighed and first is not None:
            redone = self._ask(functools.partial(_redone, work=self._work, row=rows[first]))
            gaps[first] = RowGap(gaps[first].unedited, max(gaps[first].edited, redone))
        # An earlier version may have erased otherwise, which is no sign of another model.
        changed = sum((max(gap) if current else gap.unedited) > self._slack.changed for gap in gaps)
        # A network's near ties may fall either way, and another network would differ in most rows.
        if changed > (0 if self._is_function else max(1, len(rows) / 4)):
            raise OtherJob(CHANGED_MODEL)
        stale = [n for n, gap in enumerate(gaps) if max(gap) > self._slack.kept]
        return list(range(len(rows))) if stale and self._is_function else stale

    def _identify(self, probes: Sequence[Input]) -> tuple[str, Answers]:
        identity: tuple[str, Answers] = self._ask(methodcaller("identity", probes))
        return identity

    def _gives(self, probes: Sequence[Input], answers: Answers) -> bool:
        # Noise passes, and a change lasts.
        today = (self._identify(probes)[1] for _ in range(_ASKINGS))
        most = self._slack.probes + _NOISE_FACTOR * self._noise
        return any(self._distance(answers, reply) <= most for reply in today)

    def _distance(self, before: Answers, after: Answers) -> float:
        """The mean gap between log-probabilities, or between a ranker's scores."""

        def level(value: float) -> float:
            return math.log(max(value, _RAREST)) if self._info.log_odds else value

        pairs = [(was, now) for was, now in zip(before, after, strict=False) if was]
        if not any(was.keys() & now for was, now in pairs):
            return math.inf
        # An outcome that left the list is now no likelier than the last one on it.
        gaps = [
            abs(level(value) - level(now.get(name, min(value, *now.values()))))
            for was, now in pairs
            if now
            for name, value in was.items()
        ]
        return sum(gaps) / len(gaps)


def scored(record: Record) -> Record | None:
    """The explanation or citation that a record of any job holds, as it is stored."""
    return record.get("explanation") or record.get("first") or record.get("citation")


def decision_gaps(
    model: "Model", decisions: Sequence["Decision"], records: Sequence[Record]
) -> Iterator[RowGap]:
    """How far each decision is from its record, in its margin and its strongest erasure."""
    stored = [Explanation.from_dict(scored(record)) for record in records]
    strongest = [_strongest(*pair) for pair in zip(decisions, stored, strict=True)]
    erasures = [[(), *([e.units[n]] for n in at)] for e, at in zip(stored, strongest, strict=True)]
    erased = model.erase(decisions, erasures, bounds=True)
    for decision, was, at, scalars in zip(decisions, stored, strongest, erased, strict=True):
        # A side that the model chose must be its choice today.
        sides = {"fact": decision.sides.fact, "foil": decision.sides.foils[0]}
        same = all(sides[side] == getattr(was, side) for side in was.chosen)
        yield RowGap(
            difference(was.margin, decision.margins[0], was.noise) if same else math.inf,
            difference(was.scores[at], scalars[0, 0] - scalars[1:, 0], was.noise),
        )


def difference(was: Any, now: Any, noise: float | None) -> float:
    """The largest difference between two lists of figures, less what noise accounts for."""
    return float(np.abs(np.subtract(was, now)).max(initial=0)) - _NOISE_FACTOR * (noise or 0)


def _strongest(decision: "Decision", stored: Explanation) -> list[int]:
    """The place of the largest score, if one pass gives it and the unit is still one."""
    if stored.settings.method != "erasure":
        return []
    order = np.argsort(-np.abs(stored.scores))[:1].tolist()
    return [n for n in order if stored.units[n] in decision.units]


def _isolated(model: "Model", gaps: Gaps, rows: Sequence[Row]) -> list[RowGap]:
    """A row that worked and now fails is as far off as can be."""
    measured = isolating(functools.partial(gaps, model), rows)
    return [RowGap(math.inf) if isinstance(gap, Exception) else gap for gap in measured]


def _redone(model: "Model", work: Work["Model"], row: Row) -> float:
    question, record = row
    (again,) = work(model, [question])
    was, now = scored(record), scored(again)
    if not (was and now) or was.get("answer") != now.get("answer"):
        return math.inf
    # Under a budget, noise may lead to other passages.
    shared = [unit for unit in was["units"] if unit in now["units"]]
    before, after = ([e["scores"][e["units"].index(unit)] for unit in shared] for e in (was, now))
    return difference(before, after, was.get("noise"))
