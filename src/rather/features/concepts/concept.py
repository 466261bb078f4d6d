"""Does a classifier use a concept, and against which foils? (Jacovi et al. 2021, 4.1 and 5.1.)"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from rather.core.drops import DELTA, position
from rather.core.errors import RatherError, first_line, require, unknown
from rather.core.formats import PathLike, expanded, read
from rather.core.options import Labels, Reading, ReadingRows, only, takes_options
from rather.core.patterns import NEGATION, matcher
from rather.core.question import Question
from rather.core.units import select
from rather.features.concepts.affine import AffineMap
from rather.features.concepts.amnesic import checked_options, erase_concept
from rather.features.concepts.erasers import ERASERS
from rather.features.concepts.report import ConceptReport
from rather.features.concepts.states import last_states
from rather.features.concepts.values import numbered
from rather.loading import ModelSource, as_model
from rather.rows.classified import Inputs, opened

if TYPE_CHECKING:
    from rather.loading import ModelSource
    from rather.rows.classified import Inputs


@takes_options
def concept(
    model: ModelSource,
    data: Any,
    concept: str | Callable[[Any], object] | None = None,
    *,
    concept_column: str | None = None,
    pattern: str | None = None,
    partial_model: ModelSource | None = None,
    segment: int | str | None = None,
    eraser: PathLike | AffineMap = "leace",
    rounds: int | None = None,
    fit_data: Any = None,
    controls: int | None = None,
    score: str = DELTA,
    seed: int = 0,
    labels: Labels | None = None,
    cache: bool | PathLike = True,
    **options: Unpack[ReadingRows],
) -> ConceptReport:
    """Erase a concept from the last hidden state, and report δ for every fact and foil.

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        concept: "overlap", "negation", or a function from an input to its value.
        concept_column: Or the column that has its values.
        pattern: Or a regular expression that a row has or lacks.
        partial_model: Or a model that gets a row right from one `segment`, or does not.
        segment: The text that the concept is about.
        eraser: "leace", "inlp", or a saved one.
        rounds: For INLP. By default it stops when its probe does no better than the label alone.
        fit_data: The rows to fit the eraser to. By default, half of `data`.
        controls: How often to draw each control.
        score: The scalar whose change is measured.
        seed: For every random choice.
        labels: What the data's labels mean: names for 0, 1, 2…, or a dict to the model's labels.
        cache: Where hidden states are kept: a folder, True for the usual one, or False.
    """
    origin = concept_source(concept, concept_column, pattern, partial_model, segment)
    chosen = saved_or_named(eraser)
    checked_options(chosen, rounds, controls, score, seed)
    files = [opened(rows, options) for rows in ([data] if fit_data is None else [data, fit_data])]
    if concept_column:
        files[0].table.column(concept_column)
    model = as_model(model, labels)
    classifier = model.classifier("A concept")

    parts = [Inputs(model, file, only(Reading, options), labels) for file in files]
    values: list[object] = []
    gold, notes = [], []
    for part in parts:
        cells = origin.values(part)
        known = [value is not None and value == value for value in cells]
        part.keep(known, "The concept has no value here")
        values += itertools.compress(cells, known)
        places, guesses = part.gold()
        gold += places
        notes += [*part.source.notes, *guesses]
    numbered(values)  # a concept that never varies is refused before any pass

    layer = classifier.last_layer(parts[0].encoded[0])
    identity = layer.digest()
    if isinstance(chosen, AffineMap):
        if chosen.model not in (None, identity):
            raise RatherError("The eraser was fitted to another model. Fit one to this model.")
        notes.append(
            "The eraser was fitted earlier, so only the controls were fitted here. "
            "Rows that it saw then are not held out."
        )
    encoded = [input for part in parts for input in part.encoded]
    states, head = last_states(model, encoded, cache, layer)
    size = len(parts[0].encoded)
    report = erase_concept(
        states,
        head,
        values,
        gold,
        name=origin.name,
        eraser=chosen,
        rounds=rounds,
        fit=None if fit_data is None else [n >= size for n in range(len(states))],
        controls=controls,
        score=score,
        seed=seed,
    )
    predicted = (states[:size] @ head.weight.T + head.bias).argmax(1).tolist()
    warnings = [text for part in parts for text in part.warnings]
    warnings += parts[0].order_warnings(gold[:size], predicted)
    return replace(
        report,
        model=model.info,
        eraser=replace(report.eraser, model=identity),
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(dict.fromkeys([*report.warnings, *warnings])),
    )


def saved_or_named(eraser: PathLike | AffineMap) -> str | AffineMap:
    """An eraser's name, or the eraser in a file, which may be a whole saved report."""
    if isinstance(eraser, AffineMap) or (isinstance(eraser, str) and eraser in ERASERS):
        return eraser
    if not expanded(str(eraser)).is_file():
        raise RatherError(f"{unknown('eraser', str(eraser), ERASERS)}\nOr give a saved one's file.")
    stored = read(eraser)
    stored = stored.eraser if isinstance(stored, ConceptReport) else stored
    if not isinstance(stored, AffineMap):
        raise RatherError(f"{eraser} holds no eraser. Give a file from `save_eraser`.")
    return stored


class ConceptSource(NamedTuple):
    """A concept's name, and its value for each row. None is a row whose value is not known."""

    name: str
    values: Callable[["Inputs"], Sequence[object]]


def overlap(input: Any) -> bool:
    """Whether every content word of a pair's second text is in the first, in any order."""
    if not isinstance(input, tuple):
        raise RatherError("overlap needs pairs of texts. Name the second with `text_pair_column`.")
    premise, hypothesis = (set(text.lower().strip().removesuffix(".").split()) for text in input)
    return hypothesis - _stop_words() <= premise


def negation(input: Any) -> bool:
    """Whether the last text, which in a pair is the hypothesis, has an English negation word."""
    return bool(NEGATION.search(Question.of(input).texts[-1]))


BUILT_IN = {"overlap": overlap, "negation": negation}


@functools.cache
def _stop_words() -> frozenset[str]:
    return frozenset(require("spacy.lang.en.stop_words", "spacy").STOP_WORDS)


def concept_source(
    concept: str | Callable[[Any], object] | None,
    column: str | None,
    pattern: str | None,
    partial_model: Any,
    segment: int | str | None,
) -> ConceptSource:
    """The one source that was given."""
    if sum(source is not None for source in (concept, column, pattern, partial_model)) != 1:
        raise RatherError(
            "Give one concept: `concept` (overlap or negation), `concept_column`, `pattern` "
            "or `partial_model`."
        )
    if segment is not None and pattern is None and partial_model is None:
        raise RatherError("`segment` is for a pattern or a partial-input model. Leave it out.")
    if column is not None:
        return ConceptSource(column, functools.partial(_column, column))
    if pattern is not None:
        return ConceptSource(f"/{pattern}/", functools.partial(_matches, matcher(pattern), segment))
    if partial_model is not None:
        name = "a partial-input model gets it right"
        load = functools.cache(lambda: as_model(partial_model))
        return ConceptSource(name, functools.partial(_gets_it_right, load, segment))
    if callable(concept):
        return ConceptSource(
            getattr(concept, "__name__", "concept"), functools.partial(_per_input, concept)
        )
    if not isinstance(concept, str) or concept not in BUILT_IN:
        raise RatherError(f"{unknown('concept', concept, BUILT_IN)}\nOr set `concept_column`.")
    return ConceptSource(concept, functools.partial(_per_input, BUILT_IN[concept]))


def _per_input(function: Callable[[Any], object], inputs: "Inputs") -> list[object]:
    return [function(example.input) for example in inputs.examples]


def _column(name: str, inputs: "Inputs") -> list[object]:
    column = inputs.source.table.column(name)
    names = {str(n): name for n, name in enumerate(inputs.source.table.class_names.get(column, ()))}
    cells = [(example.row.text(column) or "").strip() or None for example in inputs.examples]
    return [names.get(cell or "", cell) for cell in cells]


def _matches(
    find: Callable[[str], list[tuple[int, int]]], segment: int | str | None, inputs: "Inputs"
) -> list[object]:
    texts = (encoded.question.segments for encoded in inputs.encoded)
    return [any(find(segments[n].text) for n in select(segments, segment)) for segments in texts]


def _gets_it_right(
    source: "ModelSource", segment: int | str | None, inputs: "Inputs"
) -> list[object]:
    gold, _ = inputs.gold()
    if max(gold) < 0:
        raise RatherError("A partial-input model needs gold labels. Set `label_column`.")
    model = as_model(source)
    try:
        ids = {name: position(name, inputs.labels) for name in model.labels or ["(none)"]}
    except RatherError as error:
        raise RatherError(
            f"The partial-input model must have the same labels. {first_line(error)}."
        ) from None
    questions = [encoded.question for encoded in inputs.encoded]
    chosen = -1 if segment is None else segment
    texts = [q.texts[select(q.segments, chosen)[-1]] for q in questions]
    cutting = questions[0].settings.truncate and "truncate" in model.capabilities.reads
    tops = model.predict(texts, truncate=cutting).predicted
    return [None if label < 0 else ids[top] == label for top, label in zip(tops, gold, strict=True)]
