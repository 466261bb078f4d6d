"""Do explanations point at the known evidence? (Yin and Neubig 2022, first result.)"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.options import takes_options
from rather.core.units import Unit, overlap
from rather.features.evaluation.cases import Case, Cases, Tables
from rather.features.evaluation.contenders import (
    ComparedMethods,
    Evaluating,
    Names,
    check_names,
    judged,
)
from rather.features.evaluation.evidence import EvidenceFormat
from rather.features.evaluation.reports import LAST_WORD, RANDOM, AlignmentReport, Contender
from rather.loading import ModelSource, as_model

BASELINES = (Contender(RANDOM), Contender(LAST_WORD))


class Match(NamedTuple):
    """In the order of `AlignmentReport.METRICS`."""

    reciprocal_rank: float
    # Units ranked above the first evidence unit.
    probes: float
    # The evidence's share of the L1-normalised scores.
    dot_product: float


def match(scores: NDArray[np.float64], evidence: NDArray[np.bool_]) -> Match:
    """Units rank by signed score. A tie counts as the mean over every way of breaking it."""
    best = scores[evidence].max()
    above = int((scores > best).sum())
    hits, misses = (int((scores[side] == best).sum()) for side in (evidence, ~evidence))
    # Drawing tied units in turn: the chance that the first hit comes after each count of misses.
    drawn = np.arange(misses + 1)
    hit_next = hits / (hits + misses - drawn)
    chances = hit_next * np.cumprod(np.append(1.0, 1 - hit_next[:-1]))
    total = np.abs(scores).sum()
    return Match(
        float(chances @ (1 / (above + drawn + 1))),
        float(chances @ (above + drawn)),
        float(scores[evidence].sum() / total) if total else 0.0,
    )


class AlignedCase(NamedTuple):
    """One row: a match for each contender, and then for each baseline."""

    case: Case
    margin: float
    distance: int
    matches: list[Match]


@takes_options
def evaluate_alignment(
    model: ModelSource,
    data: Tables,
    *,
    method: Names = None,
    erase: Names = None,
    plain: bool = True,
    evidence_column: str | None = None,
    evidence_format: EvidenceFormat = "offsets",
    **options: Unpack[Evaluating],
) -> AlignmentReport:
    """How high does each method rank the evidence that `data` gives for each decision?

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        method: One method's name, or several.
        erase: One operator's name, or several.
        plain: Also try each method without the foil.
        evidence_column: The column of what is known to decide each row.
        evidence_format: How the evidence is written: character "offsets", indices of "words", a 0/1
            "mask" or "phrases".
    """
    check_names(method, erase)
    model = as_model(model)
    compared = ComparedMethods(model, method, erase, plain, options)
    cases = Cases(model, data, evidence_format, {**options, "evidence_column": evidence_column})

    def ranked(explained: tuple[Case, list[Explanation]]) -> AlignedCase:
        case, by_method = explained
        return judge(case, by_method[0].units, by_method[0].margin, [e.scores for e in by_method])

    rows = judged(cases, lambda rows: rows.batch(compared.explain).map(ranked))
    return report(
        rows,
        compared.contenders,
        model=model.info,
        unit=compared.unit,
        skipped=cases.skipped.commonest(),
        notes=cases.notes,
        warnings=compared.warnings,
    )


def judge(
    case: Case, units: Sequence[Unit], margin: float, scores: Sequence[NDArray[np.float64]]
) -> AlignedCase:
    evidence = np.array([any(overlap(unit, span) for span in case.evidence) for unit in units])
    if not evidence.any():
        raise RatherError("The evidence is outside the text that was scored.")
    if evidence.all():
        raise RatherError("Every unit is evidence, so there is nothing to rank.")
    # Units before the decision, which is at a mask or else at the end.
    before = sum(case.gap is None or (unit.segment, unit.start) < case.gap for unit in units)
    places = np.arange(len(units))
    distances = np.where(places < before, before - places, places - before + 1)
    last_word = (places == max(before - 1, 0)).astype(float)
    matches = [match(ranking, evidence) for ranking in (*scores, np.ones(len(units)), last_word)]
    return AlignedCase(case, margin, int(distances[evidence].min()), matches)


def report(
    rows: Sequence[AlignedCase], contenders: Sequence[Contender], **about: Any
) -> AlignmentReport:
    return AlignmentReport(
        contenders=(*contenders, *BASELINES),
        groups=tuple(row.case.group for row in rows),
        lines=tuple(row.case.line for row in rows),
        margins=np.array([row.margin for row in rows]),
        distances=np.array([row.distance for row in rows], float),
        values=np.array([row.matches for row in rows]).swapaxes(0, 1),
        **about,
    )
