"""Explains contexts against every foil, and reads the raw scores back from a job's folder."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.question import Question
from rather.features.clusters.plan import Foils
from rather.features.shared.jobs import bad_row
from rather.features.shared.witness import Gap, Row, decision_gaps, difference
from rather.jobs import Folder, Record

if TYPE_CHECKING:
    from rather.model import Model

_ZEROED = "The stored scores look damaged. Delete the folder's parts, and repeat the command."


@dataclass(frozen=True)
class About:
    """What the manifest keeps for the report. `contexts` counts those of each fact."""

    corpus: str
    contexts: dict[str, int]
    foils: Foils
    tags: dict[str, list[str]]
    warnings: list[str]


@dataclass(frozen=True)
class Explained:
    """One context against every foil. `first` is the whole explanation against the first."""

    first: Explanation
    scores: NDArray[np.float32]  # [foil, unit]
    # For each foil: the margin, and the fact's probability.
    odds: NDArray[np.float32]

    def normalised(self) -> NDArray[np.float32]:
        """Each foil's explanation at length 1, so that only its direction counts."""
        lengths = np.linalg.norm(self.scores, axis=1, keepdims=True)
        return np.asarray(self.scores / np.where(lengths > 0, lengths, 1), np.float32)

    def against(self, row: int, foil: str) -> Explanation:
        margin, probability = self.odds[row].tolist()
        return replace(
            self.first,
            foil=foil,
            foil_ids=(),
            margin=margin,
            fact_probability=probability,
            foil_probability=math.exp(min(0, math.log(probability) - margin)) if probability else 0,
            scores=self.scores[row].astype(np.float64),
            completeness_error=None,
            standard_errors=None,
        )


def explain_part(
    model: "Model", questions: Sequence[Record], foils: Foils, options: Mapping[str, Any]
) -> Iterator[Record]:
    for each in questions:
        context, fact = each["input"], each["fact"]
        try:
            matrix = model.explain_foils(context, fact, foils.of(fact), **options)
        except RatherError as error:
            yield {"problem": bad_row(error)}
            continue
        yield {
            "first": matrix[0].to_dict(),
            "scores": matrix.scores.astype(np.float32),
            "odds": np.stack([matrix.margins, matrix.fact_probabilities], 1).astype(np.float32),
        }


def gaps(
    model: "Model", rows: Sequence[Row], foils: Foils, options: Mapping[str, Any]
) -> list[Gap]:
    """How far today's answers are from the stored ones, against every foil."""
    from rather.models.asking import decide_foils

    found = []
    for asked, record in rows:
        question = Question.of(**asked, **options)
        decision = decide_foils(model.backend, question, foils.of(asked["fact"]))
        (first,) = decision_gaps([decision], [record])
        margins = difference(record["odds"][:, 0], decision.margins, record["first"].get("noise"))
        found.append(Gap(max(first.unedited, margins), first.edited))
    return found


def explained(folder: Folder, fact: str, partial: bool) -> Iterator[Explained | str]:
    """Each finished context of `fact`, or what was wrong with it. One part is held at a time."""
    sizes, part_size = folder.about(About).contexts, folder.manifest.part_size
    start = sum(list(sizes.values())[: list(sizes).index(fact)])
    own = range(start // part_size, -(-(start + sizes[fact]) // part_size))
    for number in filter(own.__contains__, folder.readable(partial)):
        proof, records = folder.read(number)
        for record in (each for each in records if each["fact"] == fact):
            if "problem" in record:
                yield record["problem"]
                continue
            first = Explanation.from_dict(record["first"], str(folder.path))
            if proof is None and _looks_zeroed(record):
                first = replace(first, warnings=(*first.warnings, _ZEROED))
            yield Explained(first, record["scores"], record["odds"])


def _looks_zeroed(record: Record) -> bool:
    """A part of version 1 has no checksum, but a disk's damage mostly leaves rows of zeros."""
    scores, expected = record["scores"], record["first"]["scores"]
    blank = not record["odds"].any(1).all() or (scores.any() and not scores.any(1).all())
    return bool(blank) or not np.allclose(scores[0], expected, atol=1e-5)
