"""δ between inputs and their edited counterparts (Jacovi et al. 2021, section 4.1)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from rather.core import progress
from rather.core.effects import Effect
from rather.core.errors import RatherError
from rather.core.outcomes import REST, Fact, Foil
from rather.core.question import Input, Question
from rather.core.tally import Skipped
from rather.features.compare import edits, pairing
from rather.features.compare.gaps import Measured, directions
from rather.features.compare.pairing import Counterparts
from rather.features.compare.result import Change, Comparison
from rather.features.compare.swaps import Swap, Swapper
from rather.features.shared.factors import listed_foils
from rather.features.shared.inputs import (
    backend_of,
    one_input_options,
    opened,
    reading_options,
)
from rather.features.shared.jobs import ModelSource
from rather.features.shared.options import ReadingRows
from rather.latent.effects import DELTA, checked_score, drops, ranked, scored
from rather.latent.head import Floats
from rather.methods.many import WINDOW, isolating
from rather.models import asking
from rather.models.asking import warnings_of
from rather.models.backend import Backend, Choice
from rather.models.decision import Decision, score_unedited
from rather.tables.rows import listed


class _Pair(NamedTuple):
    line: int
    original: Question
    edited: Question
    foils: Sequence[Foil] | None
    direction: tuple[str, str] | None = None
    template: str = ""


class _Decided(NamedTuple):
    pair: _Pair
    original: Decision
    edited: Decision


def compare(
    model: ModelSource,
    input: Input | None = None,
    edited: Input | None = None,
    fact: Fact | None = None,
    foils: Sequence[Foil] | None = None,
    *,
    prefix: str | None = None,
    data: Any = None,
    edited_data: Any = None,
    edited_column: str | None = None,
    edited_pair_column: str | None = None,
    swap: Swap | None = None,
    pair_on: str | None = None,
    group_column: str | None = None,
    score: str = DELTA,
    **options: Unpack[ReadingRows],
) -> Comparison:
    """How far an edit moves the model from the fact to each foil.

    Args:
        model: A model, its name or folder, or a function that loads it.
        input: One original input.
        edited: Its edited form.
        fact: By default, the top choice for the original.
        foils: By default a classifier's other labels, or a language model's best other word for the
            edited input.
        prefix: The output so far.
        data: Many originals: see docs/data.md.
        edited_data: Their edited forms, row for row.
        edited_column: Or the column of `data` that has them.
        edited_pair_column: The same, for the second text of a pair.
        swap: Or make the edits: "gender", a dict of words or names, or a file of two columns.
        pair_on: Or pair the rows that have the same value in this column. With `swap`, it only
            names each row's template.
        group_column: With `pair_on`, the column that has each row's group.
        score: The scalar whose change is measured.
        options: Those of `rather.Options` that say how an input is read, and those in docs/data.md.
    """
    foils = listed_foils(foils)
    columns = {"text": edited_column, "text_pair": edited_pair_column}
    given: dict[str, object] = {
        "input": input,
        "edited": edited,
        "data": data,
        "edited_data": edited_data,
    }
    given |= {"columns": any(columns.values()) or None, "swap": swap}
    edits.check(score, **given, pair_on=pair_on, group_column=group_column)
    notes: list[str] = []
    swapper = None if swap is None else Swapper(swap, notes.append)
    if data is None:
        settings = one_input_options(options)
        first = Question.of(input, fact, None, prefix, **settings)
        if swapper is None:
            second = Question.of(edited, fact, None, prefix, **settings)
        else:
            second = first.with_texts(swapper.swapped(first.texts)[0])
        backend = backend_of(model)
        result = _summary(backend, _decide(backend, [_Pair(1, first, second, foils)]), score)
        return replace(result, segments=first.segments, edited=second.segments)

    settings, reading = reading_options(options)
    originals, doubts = opened(data, reading), []
    pair_on, group_column = (
        name and originals.table.column(name) for name in (pair_on, group_column)
    )
    skipped = Skipped(originals.table.name)
    found: Iterable[Counterparts | None]
    if swapper:
        found = pairing.by_swapping(originals, swapper, pair_on, skipped)
    elif pair_on and group_column:
        found = pairing.by_columns(originals, pair_on, group_column, skipped)
    elif edited_data is None:
        originals, counterparts = edits.from_columns(originals, columns)
        notes.append(f"Edited: {listed(list(filter(None, columns.values())))}.")
        found = map(Counterparts, originals, counterparts)
    else:
        originals, counterparts = edits.from_files(originals, opened(edited_data, reading))
        notes += counterparts.notes
        doubts = edits.unrelated(originals, counterparts)
        found = map(Counterparts, originals, counterparts)
    backend, unswapped = backend_of(model), 0

    def pairs() -> Iterator[_Pair]:
        nonlocal unswapped
        for each in found:
            if each is None:
                unswapped += 1
                continue
            first, second, direction, template = each
            if problem := first.problem or (second.problem and f"Edited: {second.problem}"):
                skipped.add(problem, first.line)
                continue
            own = first.fact if fact is None else fact
            before, after = (
                Question.of(row.input, own, None, row.prefix or prefix, **settings)
                for row in (first, second)
            )
            named = foils or (None if first.foil is None else [first.foil])
            yield _Pair(first.line, before, after, named, direction, template)
        if unswapped and unswapped + skipped.total >= len(originals):
            raise RatherError(f"No row of {originals.table.name} has a word to swap. Check `swap`.")

    progress.expect((3 if fact is None else 2) * len(originals))
    result = _summary(backend, _decide_each(backend, pairs(), skipped), score)
    return replace(
        result,
        notes=tuple(dict.fromkeys([*originals.notes, *notes])),
        warnings=(*skipped.warnings(result.rows), *doubts, *result.warnings),
        unswapped=unswapped,
    )


def _decide_each(backend: Backend, pairs: Iterator[_Pair], skipped: Skipped) -> Iterator[_Decided]:
    used = 0
    while window := list(itertools.islice(pairs, WINDOW)):
        answers = isolating(partial(_decide, backend), window)
        for pair, answer in zip(window, answers, strict=True):
            if isinstance(answer, RatherError):
                skipped.add(answer, pair.line)
            else:
                used += 1
                yield answer
    skipped.warnings(used)


def _decide(backend: Backend, pairs: Sequence[_Pair]) -> list[_Decided]:
    """For each pair, the same fact and foils put to both of its inputs."""

    def choices(questions: Iterable[Question], count: int) -> Iterator[list[Choice]]:
        inputs = [asking.encode_for_choosing(backend, each) for each in questions]
        return iter(backend.choices(inputs, count) if inputs else [])

    def best(offered: Iterable[Choice], role: str) -> str:
        for choice in offered:
            return choice.text
        raise RatherError(f"The model offers nothing to choose as the {role}. Name one.")

    tops = choices((pair.original for pair in pairs if pair.original.fact is None), 2)
    rivals = choices((pair.edited for pair in pairs if not (pair.foils or backend.labels)), 4)
    decided = []
    for pair in pairs:
        fact, foils, second_best = pair.original.fact, pair.foils, False
        if fact is None:
            offered = next(tops)
            fact = best(offered, "fact")
            # The top choice stops being a foil; but a lone foil stays, as it does in `explain`.
            left = [f for f in foils or () if f is REST or not backend.same(offered[0], f)]
            if second_best := bool(foils and not left):
                fact = best(offered[1:], "fact")
            foils = left or foils
        if foils is None and not backend.labels:
            foils = [best((c for c in next(rivals) if not backend.same(c, fact)), "foil")]
        if foils is None and (absence := backend.default_foil()):
            foils = [absence]
        first, second = (
            asking.decide_foils(backend, replace(each, fact=fact), foils)
            for each in (pair.original, pair.edited)
        )
        if second_best:
            first.warn("Where the foil is the top choice, the fact is the best other one.")
        decided.append(_Decided(pair, first, second))
    score_unedited([decision for each in decided for decision in (each.original, each.edited)])
    return decided


def _summary(backend: Backend, decided: Iterable[_Decided], score: str) -> Comparison:
    measured: dict[tuple[str, str], list[Measured]] = {}
    fixed, whole = True, bool(backend.labels)
    cells: dict[tuple[str, str], list[Floats]] = {}
    changes, inputs, warnings, same = [], [], [], 0
    for pair, *both in decided:
        sides, margins = both[0].sides, np.array([each.margins for each in both])
        scores = scored(margins, score)
        for foil, column in zip(sides.foils, scores.T, strict=True):
            cells.setdefault((sides.fact, foil), []).append(column)
        most = int(np.abs(scores[0] - scores[1]).argmax())
        before, after = scores[:, most].tolist()
        # The fact need not win at first, so a flip is any change of winner.
        winners = np.pad(margins, [(0, 0), (1, 0)]).argmin(1)
        changes.append(
            Change(
                line=pair.line,
                fact=sides.fact,
                foil=sides.foils[most],
                before=before,
                after=after,
                flipped=bool(winners[0] != winners[1]),
            )
        )
        if pair.direction:
            texts = pair.original.segments, pair.edited.segments
            row = Measured(changes[-1], sides.foils, margins, pair.template, texts)
            measured.setdefault(pair.direction, []).append(row)
            given = pair.foils is not None or backend.default_foil() is not None
            # Foils that leave one label over name the fact too.
            named = (
                pair.original.fact is not None or len(pair.foils or ()) == len(backend.labels) - 1
            )
            fixed &= named and (given or bool(backend.labels))
            whole &= not given and pair.original.fact is None
        inputs += [each.encoded for each in both]
        warnings += [
            text for each in both for text in each.warnings if text not in each.encoded.warnings
        ]
        same += both[0].encoded.question.segments == both[1].encoded.question.segments
    if same:
        warnings.append(f"Inputs that equal their edited form: {same:,} of {len(changes):,}.")
    ways = directions(measured, backend.labels if whole else (), score, fixed)
    effects: list[Effect] = [gap for way in ways for gap in way.gaps] or [
        effect
        for (fact, foil), rows in cells.items()
        for effect in drops(fact, [foil], *np.array(rows).T[:, :, None])
    ]
    return Comparison(
        effects=ranked(effects),
        measure=checked_score(score),
        rows=len(changes),
        model=backend.info,
        warnings=tuple(dict.fromkeys([*warnings_of(backend, inputs), *warnings])),
        changes=tuple(changes),
        directions=ways,
    )
