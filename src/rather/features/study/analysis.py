"""From stored responses to accuracy by condition, with 95% intervals.

Responses share participants and items, so the variance is clustered both ways (Cameron, Gelbach and
Miller 2011), and is never less than either way alone. The quantile is Student's, for the fewer.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rather.core.effects import Estimate
from rather.core.errors import RatherError
from rather.core.formats import PathLike, check_outputs
from rather.features.study.creating import block_size
from rather.features.study.result import UNAIDED, ConditionResult, Response, Study, StudyResults
from rather.features.study.store import Answer, Store
from rather.tables.export import export as write_table

_TEXTS = ("condition", "group", "text", "first", "second", "fact", "preferred", "choice", "time")
_COLUMNS = {
    f.name: str if f.name in _TEXTS else float if f.name in ("margin", "seconds") else int
    for f in fields(Response)
}
Flags = NDArray[np.bool_]
FEWEST_CLUSTERS = 4


def results(folder: PathLike, *, export: PathLike | None = None) -> StudyResults:
    """Analyse the responses so far.

    Args:
        folder: The study's folder.
        export: A .csv, .jsonl or .parquet file to write them to as well.
    """
    check_outputs(export=export)
    store = Store(folder)
    if not (answers := store.answers()):
        raise RatherError(f"{folder} has no responses yet. Collect some with `rather study serve`.")
    analysis = analyse(store.study, answers)
    if export is not None:
        rows = (
            {name: int(v) if isinstance(v, bool) else v for name, v in vars(response).items()}
            for response in analysis.responses
        )
        write_table(export, _COLUMNS, rows)
    return analysis


def analyse(study: Study, answers: Sequence[Answer]) -> StudyResults:
    responses = tuple(_response(study, answer) for answer in answers)
    counts = Counter(response.participant for response in responses)
    finished = {n for n, count in counts.items() if count == len(study.schedules[n - 1])}
    return StudyResults(
        model=study.model,
        seed=study.seed,
        display=study.display,
        links=len(study.schedules),
        started=len(counts),
        finished=len(finished),
        conditions=tuple(_conditions(study.conditions, responses)),
        responses=responses,
        warnings=tuple(_doubts(study, set(counts), finished)),
    )


def _response(study: Study, answer: Answer) -> Response:
    trial = study.schedules[answer.participant - 1][answer.trial - 1]
    item, words = study.items[trial.item], study.words(trial)
    return Response(
        participant=answer.participant,
        trial=answer.trial,
        condition=study.conditions[trial.condition],
        item=trial.item + 1,
        twins=trial.item // 2 + 1,
        group=item.group,
        text="\n".join(segment.text for segment in item.context.segments),
        first=words[0],
        second=words[1],
        fact=item.fact,
        preferred=item.preferred,
        margin=item.margin,
        model_right=item.margin > 0,
        choice=words[answer.choice],
        correct=answer.choice == study.answer(trial),
        useful=None if answer.useful is None else bool(answer.useful),
        script_correct=study.script(trial),
        seconds=answer.seconds,
        time=answer.time,
    )


def _conditions(names: Sequence[str], responses: Sequence[Response]) -> Iterator[ConditionResult]:
    def where(field: str, value: object = True) -> Flags:
        return np.array([getattr(response, field) == value for response in responses])

    # Twins are drawn together, so together they are one cluster.
    clusters = Clusters(*np.array([(r.participant, r.twins) for r in responses]).T)
    correct, right = where("correct"), where("model_right")
    useful, useless = where("useful"), where("useful", False)
    script, signed = where("script_correct"), ~where("script_correct", None)
    among = {name: where("condition", name) for name in names}
    for name, rows in among.items():
        plain = name.replace("contrastive ", "plain ")
        over_unaided, over_plain = (
            None if other == name else clusters.difference(correct, rows, among[other])
            for other in (UNAIDED, plain)
        )
        yield ConditionResult(
            condition=name,
            accuracy=clusters.share(correct, rows),
            model_right=clusters.share(correct, rows & right),
            model_wrong=clusters.share(correct, rows & ~right),
            useful=clusters.share(correct, rows & useful),
            not_useful=clusters.share(correct, rows & useless),
            rated_useful=clusters.share(useful, rows & (useful | useless)),
            script=clusters.share(script, rows & signed),
            over_unaided=over_unaided,
            over_plain=over_plain,
        )


def _doubts(study: Study, started: set[int], finished: set[int]) -> Iterator[str]:
    if len(started) < FEWEST_CLUSTERS:
        yield f"Intervals need responses on at least {FEWEST_CLUSTERS} links."
    if unfinished := started - finished:
        yield f"Begun but unfinished, and counted so far: link {_listed(unfinished)}."
    size = block_size(len(study.conditions))
    blocks = {(n - 1) // size for n in started}
    needed = {block * size + n + 1 for block in blocks for n in range(size)}
    if missing := needed - started:
        which = "" if max(missing) > len(study.schedules) else f" Unused: link {_listed(missing)}."
        yield f"Counterbalancing is exact only for whole blocks of {size} links.{which}"


def _listed(links: set[int]) -> str:
    more = f" and {len(links) - 12} more" * (len(links) > 12)
    return ", ".join(map(str, sorted(links)[:12])) + more


@dataclass(frozen=True)
class Clusters:
    """The participant and the item of each response. No participant has an item twice."""

    participants: NDArray[np.int_]
    items: NDArray[np.int_]

    def share(self, outcomes: Flags, rows: Flags) -> Estimate | None:
        """How many of `rows` are true, with Wilson's interval at their effective number."""
        if not (count := int(rows.sum())):
            return None
        share = float(outcomes[rows].mean())
        variance, clusters = self._variance(_influence(outcomes, rows), rows)
        if clusters < FEWEST_CLUSTERS:
            return Estimate(value=share, rows=count)
        # Where all agree there is no spread to go by, so each cluster counts once.
        spread = share * (1 - share)
        size = spread / max(variance, spread / count) if spread else clusters
        pull = _quantile(clusters) ** 2 / size
        centre = (share + pull / 2) / (1 + pull)
        half = math.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
        low, high = min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half))
        return Estimate(value=share, rows=count, low=low, high=high)

    def difference(self, outcomes: Flags, rows: Flags, others: Flags) -> Estimate | None:
        """The share in `rows` less that in `others`. What they have in common cancels."""
        if not (rows.any() and others.any()):
            return None
        value, both = float(outcomes[rows].mean() - outcomes[others].mean()), rows | others
        influence = _influence(outcomes, rows) - _influence(outcomes, others)
        variance, clusters = self._variance(influence, both)
        if min(map(self._count, (rows, others))) < FEWEST_CLUSTERS or variance < 1e-20:
            return Estimate(value=value, rows=int(both.sum()))
        half = _quantile(clusters) * math.sqrt(variance)
        low, high = max(-1.0, value - half), min(1.0, value + half)
        return Estimate(value=value, rows=int(both.sum()), low=low, high=high)

    def _count(self, rows: Flags) -> int:
        return min(len(np.unique(ids[rows])) for ids in (self.participants, self.items))

    def _variance(self, influence: NDArray[np.float64], rows: Flags) -> tuple[float, int]:
        def clustered(by: NDArray[np.int_]) -> float:
            sums = np.bincount(np.unique(by[rows], return_inverse=True)[1], influence[rows])
            return float(sums @ sums) * len(sums) / max(len(sums) - 1, 1)

        people, items, alone = map(clustered, (self.participants, self.items, np.arange(len(rows))))
        return max(people + items - alone, people, items), self._count(rows)


def _influence(outcomes: Flags, rows: Flags) -> NDArray[np.float64]:
    """What each response adds to the error of the mean over `rows`."""
    return np.where(rows, (outcomes - outcomes[rows].mean()) / rows.sum(), 0.0)


def _quantile(clusters: int) -> float:
    return float(stdtrit(clusters - 1, 0.975))
