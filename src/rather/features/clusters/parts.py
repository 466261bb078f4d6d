"""The model's part of `cluster`: each fact's contexts and foils, and their stored explanations."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rather.core.errors import RatherError, attempts
from rather.core.explanation import Explanation
from rather.core.question import WINDOW, Input, Question
from rather.jobs import Folder, Record
from rather.rows.classified import top_labels
from rather.rows.corpus import Corpus, Sample
from rather.rows.pipeline import Rows
from rather.rows.witness import Row, RowGap, decision_gaps, difference

if TYPE_CHECKING:
    from rather.model import Model

# A classifier predicts at most this many rows to find its contexts.
MAX_PREDICTED = 20_000
_ZEROED = "The stored scores look damaged. Delete the folder's parts, and repeat the command."


@dataclass(frozen=True)
class Foils:
    """Every fact's foils: the first `count` of `words` that are not the fact itself.

    `own` gives the word that is the fact, which an uncased model may spell otherwise.
    """

    words: Sequence[str]
    count: int
    own: Mapping[str, str]

    def rows(self, fact: str) -> list[int]:
        spelling = self.own.get(fact)
        return [n for n, word in enumerate(self.words) if word != spelling][: self.count]

    def of(self, fact: str) -> list[str]:
        return [self.words[n] for n in self.rows(fact)]


def one_token_words(model: "Model") -> list[str]:
    return list(model.vocabulary().words())


def frequent_first(corpus: Corpus, vocabulary: Sequence[str]) -> tuple[list[str], int]:
    """The vocabulary by frequency, then in its own order; and how many of its words occur."""
    seen = corpus.commonest(set(vocabulary))
    return [*seen, *(word for word in vocabulary if word not in seen)], len(seen)


def word_foils(model: "Model", words: Sequence[str], count: int, facts: Sequence[str]) -> Foils:
    vocabulary = model.vocabulary()
    distinct: dict[tuple[int, ...], str] = {}
    for word, ids in zip(words, vocabulary.tokens(words), strict=True):
        distinct.setdefault(ids, word)
    spelt = zip(facts, vocabulary.tokens(facts), strict=True)
    spellings = {fact: distinct[ids] for fact, ids in spelt if ids in distinct}
    return Foils(list(distinct.values()), count, spellings)


def cut_to_size(model: "Model", texts: Sequence[str], size: int) -> list[Input]:
    """Each ends with its space, so that every foil is spelt with one, as the fact was."""
    vocabulary = model.vocabulary()
    ends = dict.fromkeys(vocabulary.ending(text, size) for text in texts)
    return [f"{end} " for end in ends if end]


def label_names(model: "Model", given: Sequence[str]) -> list[str]:
    """The model's own spelling of these labels."""
    place = model.classifier("cluster").index
    return list(dict.fromkeys(model.labels[place(name)] for name in given))


def candidates(corpus: Corpus, seed: int) -> list[Input]:
    sample = Sample[Input](MAX_PREDICTED, seed)
    for input in corpus.inputs():
        sample.add(input)
    return sample.items()


def predicted_as(
    model: "Model",
    inputs: Sequence[Input],
    facts: Sequence[str],
    count: int,
    options: Mapping[str, Any],
) -> tuple[dict[str, list[Input]], list[str]]:
    """For each fact, the first `count` inputs whose top label it is; and why any were refused."""
    contexts: dict[str, list[Input]] = {fact: [] for fact in facts}
    refusals: list[str] = []
    tops = attempts(lambda some: top_labels(model, some, options), inputs, WINDOW)
    for input, top in zip(inputs, tops, strict=True):
        if isinstance(top, RatherError):
            refusals.append(str(top))
        elif top in contexts and len(contexts[top]) < count:
            contexts[top].append(input)
        if min(map(len, contexts.values())) == count:
            break
    return contexts, refusals


def embeddings(model: "Model", foils: Sequence[str], sample: Input, options: Any) -> Any:
    """Each foil's row of the model's last layer, or None if there are no such rows."""
    if not model.labels:
        return model.vocabulary().embeddings(foils)
    try:
        layer = model.classifier("cluster").last_layer(model.read(Question.of(sample, **options)))
    except RatherError:
        return None
    return layer.weight[[model.labels.index(foil) for foil in foils]]


@dataclass(frozen=True)
class Setup:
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
    def explained(row: Record) -> Record:
        matrix = model.explain_against(Question.of(**row, **options), foils.of(row["fact"]))
        return {
            "first": matrix[0],
            "scores": matrix.scores.astype(np.float32),
            "odds": np.stack([matrix.margins, matrix.fact_probabilities], 1).astype(np.float32),
        }

    return Rows.over(questions).map(explained).records()


def gaps(
    model: "Model", rows: Sequence[Row], foils: Foils, options: Mapping[str, Any]
) -> list[RowGap]:
    """How far today's answers are from the stored ones, against every foil."""

    drifts = []
    for asked, record in rows:
        question = Question.of(**asked, **options)
        decision = model.decide_foils(question, foils.of(asked["fact"]))
        (first,) = decision_gaps(model, [decision], [record])
        margins = difference(record["odds"][:, 0], decision.margins, record["first"].get("noise"))
        drifts.append(RowGap(max(first.unedited, margins), first.edited))
    return drifts


def explained(folder: Folder, fact: str, partial: bool) -> Iterator[Explained | str]:
    """Each finished context of `fact`, or what was wrong with it. One part is held at a time."""
    sizes, part_size = folder.about(Setup).contexts, folder.manifest.part_size
    start = sum(list(sizes.values())[: list(sizes).index(fact)])
    parts = range(start // part_size, -(-(start + sizes[fact]) // part_size))
    for number in filter(parts.__contains__, folder.readable(partial)):
        proof, records = folder.read(number)
        for record in (row for row in records if row["fact"] == fact):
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
