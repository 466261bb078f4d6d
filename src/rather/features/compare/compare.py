"""δ between inputs and their edited counterparts (Jacovi et al. 2021, section 4.1)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from rather.core import progress
from rather.core.drops import DELTA, Floats, checked_score, drops, ranked, scored
from rather.core.effects import Effect
from rather.core.errors import RatherError
from rather.core.options import Reading, ReadingRows, only, takes_options
from rather.core.outcomes import REST, Fact, Foil, listed_foils
from rather.core.question import Input, Question
from rather.core.tally import Skipped
from rather.features.compare import pairing
from rather.features.compare.pairing import Counterparts
from rather.features.compare.result import Change, Comparison, Measured, directions
from rather.features.compare.swaps import Swap, Swapper
from rather.loading import ModelSource, as_model
from rather.rows.classified import (
    opened,
    without_data,
)
from rather.rows.pipeline import Rows
from rather.tables.rows import listed

if TYPE_CHECKING:
    from rather.model import Model
    from rather.operations import Choice, Decision


class _EditPair(NamedTuple):
    line: int
    original: Question
    edited: Question
    foils: Sequence[Foil] | None
    direction: tuple[str, str] | None = None
    template: str = ""


class _Decided(NamedTuple):
    pair: _EditPair
    original: "Decision"
    edited: "Decision"


@takes_options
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
    pairing.check(score, **given, pair_on=pair_on, group_column=group_column)
    notes: list[str] = []
    swapper = None if swap is None else Swapper(swap, notes.append)
    if data is None:
        settings = without_data(options)
        first = Question.of(input, fact, None, prefix, **settings)
        if swapper is None:
            second = Question.of(edited, fact, None, prefix, **settings)
        else:
            second = first.with_texts(swapper.swapped(first.texts)[0])
        model = as_model(model)
        result = _summary(model, _decide(model, [_EditPair(1, first, second, foils)]), score)
        return replace(result, segments=first.segments, edited=second.segments)

    settings = only(Reading, options)
    originals, doubts = opened(data, options), []
    pair_on, group_column = (
        name and originals.table.column(name) for name in (pair_on, group_column)
    )
    skipped = Skipped(originals.table.name)
    matches: Iterable[Counterparts | None]
    if swapper:
        matches = pairing.by_swapping(originals, swapper, pair_on, skipped)
    elif pair_on and group_column:
        matches = pairing.by_columns(originals, pair_on, group_column, skipped)
    elif edited_data is None:
        originals, counterparts = pairing.from_columns(originals, columns)
        notes.append(f"Edited: {listed(list(filter(None, columns.values())))}.")
        matches = map(Counterparts, originals, counterparts)
    else:
        originals, counterparts = pairing.from_files(originals, opened(edited_data, options))
        notes += counterparts.notes
        doubts = pairing.unrelated(originals, counterparts)
        matches = map(Counterparts, originals, counterparts)
    model, unswapped = as_model(model), 0

    def matched() -> Iterator[Counterparts]:
        nonlocal unswapped
        for both in matches:
            unswapped += both is None
            yield from [both] if both else []
        if unswapped and unswapped + skipped.total >= len(originals):
            raise RatherError(f"No row of {originals.table.name} has a word to swap. Check `swap`.")

    def asked(both: Counterparts) -> _EditPair:
        first, second, direction, template = both
        if problem := first.problem or (second.problem and f"Edited: {second.problem}"):
            raise RatherError(problem)
        before, after = (
            Question.of(
                row.input,
                first.fact if fact is None else fact,
                None,
                row.prefix or prefix,
                **settings,
            )
            for row in (first, second)
        )
        named = foils or (None if first.foil is None else [first.foil])
        return _EditPair(first.line, before, after, named, direction, template)

    def decided() -> Iterator[_Decided]:
        used, rows = 0, Rows.over(matched()).map(asked).batch(partial(_decide, model))
        for pair in rows.usable(skipped):
            used += 1
            yield pair
        skipped.warnings(used)

    progress.expect((3 if fact is None else 2) * len(originals))
    result = _summary(model, decided(), score)
    return replace(
        result,
        notes=tuple(dict.fromkeys([*originals.notes, *notes])),
        warnings=(*skipped.warnings(result.rows), *doubts, *result.warnings),
        unswapped=unswapped,
    )


def _decide(model: "Model", pairs: Sequence[_EditPair]) -> list[_Decided]:
    """For each pair, the same fact and foils put to both of its inputs."""

    def best(offered: Iterable["Choice"], role: str) -> str:
        for choice in offered:
            return choice.text
        raise RatherError(f"The model offers nothing to choose as the {role}. Name one.")

    tops = iter(model.choices((p.original for p in pairs if p.original.fact is None), 2))
    rivals = iter(model.choices((p.edited for p in pairs if not (p.foils or model.labels)), 4))
    decided = []
    for pair in pairs:
        fact, foils, second_best = pair.original.fact, pair.foils, False
        if fact is None:
            offered = next(tops)
            fact = best(offered, "fact")
            # The top choice stops being a foil; but a lone foil stays, as it does in `explain`.
            left = [f for f in foils or () if f is REST or not model.same(offered[0], f)]
            if second_best := bool(foils and not left):
                fact = best(offered[1:], "fact")
            foils = left or foils
        if foils is None and not model.labels:
            foils = [best((c for c in next(rivals) if not model.same(c, fact)), "foil")]
        if foils is None and model.capabilities.multi_label:
            foils = [REST]
        first, second = (
            model.decide_foils(replace(question, fact=fact), foils)
            for question in (pair.original, pair.edited)
        )
        if second_best:
            first.warn("Where the foil is the top choice, the fact is the best other one.")
        decided.append(_Decided(pair, first, second))
    model.settle([decision for both in decided for decision in (both.original, both.edited)])
    return decided


def _summary(model: "Model", decided: Iterable[_Decided], score: str) -> Comparison:
    measured: dict[tuple[str, str], list[Measured]] = {}
    fixed, whole = True, bool(model.labels)
    cells: dict[tuple[str, str], list[Floats]] = {}
    changes, inputs, warnings, same = [], [], [], 0
    for pair, *both in decided:
        sides, margins = both[0].sides, np.array([decision.margins for decision in both])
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
            given = pair.foils is not None or model.capabilities.multi_label
            # Foils that leave one label over name the fact too.
            named = pair.original.fact is not None or len(pair.foils or ()) == len(model.labels) - 1
            fixed &= named and (given or bool(model.labels))
            whole &= not given and pair.original.fact is None
        inputs += [decision.encoded for decision in both]
        warnings += [
            text for side in both for text in side.warnings if text not in side.encoded.warnings
        ]
        same += both[0].encoded.question.segments == both[1].encoded.question.segments
    if same:
        warnings.append(f"Inputs that equal their edited form: {same:,} of {len(changes):,}.")
    ways = directions(measured, model.labels if whole else (), score, fixed)
    effects: list[Effect] = [gap for way in ways for gap in way.gaps] or [
        effect
        for (fact, foil), rows in cells.items()
        for effect in drops(fact, [foil], *np.array(rows).T[:, :, None])
    ]
    return Comparison(
        effects=ranked(effects),
        measure=checked_score(score),
        rows=len(changes),
        model=model.info,
        warnings=tuple(dict.fromkeys([*model.warnings(inputs), *warnings])),
        changes=tuple(changes),
        directions=ways,
    )
