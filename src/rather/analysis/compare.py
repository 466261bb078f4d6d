"""δ between inputs and their edited counterparts (Jacovi et al. 2021, section 4.1)."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rather.analysis.inputs import Skipped, adapter_of, opened, split_options, warnings_of
from rather.analysis.rank_foils import listed_foils
from rather.core import progress
from rather.core.effects import Change, Comparison
from rather.core.errors import RatherError
from rather.core.outcomes import Fact, Foil, Rest
from rather.core.question import Input, Question
from rather.data import Example, Examples
from rather.latent.contests import DELTA, checked_score, drops, ranked, scored
from rather.latent.head import Floats
from rather.methods.many import WINDOW, isolating
from rather.models import asking
from rather.models.adapter import Adapter, Choice
from rather.models.decision import Decision, settle

if TYPE_CHECKING:
    from rather.model import Model


class _Pair(NamedTuple):
    line: int
    original: Question
    edited: Question
    foils: Sequence[Foil] | None


def compare(
    model: "Model",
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
    score: str = DELTA,
    **options: Any,
) -> Comparison:
    """How far an edit moves the model from the fact to each foil. It works for any kind of model.

    Give one `input` and its `edited` form; or `data` with `edited_data` row for row, or with the
    columns of edited texts. The fact defaults to the top choice for the original. The foils default
    to a classifier's other labels, or to a language model's best other word for the edited input.
    """
    adapter, foils = adapter_of(model), listed_foils(foils)
    settings, reading = split_options(options)
    columns = {"text": edited_column, "text_pair": edited_pair_column}
    check(input, edited, data, edited_data, any(columns.values()), score)
    if data is None:
        for name in reading:
            raise RatherError(f"{name} is no option for one input. Leave it out.")
        first, second = (Question.of(x, fact, None, prefix, **settings) for x in (input, edited))
        pair = _Pair(1, first, second, foils)
        result = _summary(adapter, [(pair, *_decide(adapter, [pair]))], score)
        return replace(result, segments=first.segments, edited=second.segments)

    originals = opened(data, reading)
    counterparts = _counterparts(originals, edited_data, columns, reading)
    skipped = Skipped(originals.table.name)

    def pairs() -> Iterator[_Pair]:
        for first, second in zip(originals, counterparts, strict=True):
            if problem := first.problem or second.problem:
                skipped.add(first.line, problem if first.problem else f"Edited: {problem}")
                continue
            own = first.fact if fact is None else fact

            def question(row: Example, own: object = own) -> Question:
                return Question.of(row.input, own, None, row.prefix or prefix, **settings)

            try:
                named = foils or (None if first.foil is None else [first.foil])
                yield _Pair(first.line, question(first), question(second), named)
            except RatherError as error:
                skipped.add(first.line, error)

    def decided() -> Iterator[tuple[_Pair, tuple[Decision, Decision]]]:
        waiting, used = pairs(), 0
        while window := list(itertools.islice(waiting, WINDOW)):
            answers = isolating(partial(_decide, adapter), window)  # type: ignore[arg-type]
            for pair, answer in zip(window, answers, strict=True):
                if isinstance(answer, RatherError):
                    skipped.add(pair.line, answer)
                else:
                    used += 1
                    yield pair, answer
        skipped.warnings(used)

    progress.expect((2 + (fact is None)) * len(originals))
    result = _summary(adapter, decided(), score)
    return replace(
        result,
        notes=tuple(
            dict.fromkeys(
                [*originals.notes, *counterparts.notes[: -1 if any(columns.values()) else None]]
            )
        ),
        warnings=(*skipped.warnings(result.rows), *result.warnings),
    )


def check(
    input: object, edited: object, data: object, edited_data: object, columns: bool, score: str
) -> None:
    """Refuse any but the three ways to give the two sides."""
    checked_score(score)
    given = (*(each is not None for each in (input, edited, data, edited_data)), columns)
    if given not in [(1, 1, 0, 0, 0), (0, 0, 1, 1, 0), (0, 0, 1, 0, 1)]:
        raise RatherError(
            "Give an input and its edited form; or --data with --edited-data, --edited-column "
            "or --edited-pair-column."
        )


def _counterparts(
    originals: Examples, data: Any, columns: Mapping[str, str | None], reading: Mapping[str, Any]
) -> Examples:
    if data is not None:
        edited = opened(data, reading)
        if len(edited) != len(originals):
            raise RatherError(
                f"{originals.table.name} has {len(originals):,} rows and {edited.table.name} has "
                f"{len(edited):,}. Give one edited row for each, in the same order."
            )
        if all("id" in each.roles for each in (originals, edited)):
            ids = [[row.id for row in each] for each in (originals, edited)]
            if ids[0] != ids[1] and set(ids[0]) == set(ids[1]):
                raise RatherError("The two files have their ids in different orders. Sort both.")
        return edited
    roles = dict(originals.roles)
    for role, name in columns.items():
        if name:
            role = "messages" if role == "text" and "messages" in roles else role
            if role not in roles:
                raise RatherError("The data has no second text to edit. Use --edited-column.")
            roles[role] = originals.table.column(name)
    return Examples(originals.table, roles)


def _decide(adapter: Adapter, pairs: Sequence[_Pair]) -> list[tuple[Decision, Decision]]:
    """For each pair, the same fact and foils put to both of its inputs."""

    def choices(questions: Iterable[Question], count: int) -> Iterator[list[Choice]]:
        inputs = [asking.encode_for_choosing(adapter, each) for each in questions]
        return iter(adapter.choices(inputs, count) if inputs else [])

    def best(offered: Iterable[Choice], role: str) -> str:
        for choice in offered:
            return choice.text
        raise RatherError(f"The model offers nothing to choose as the {role}. Name one.")

    tops = choices((pair.original for pair in pairs if pair.original.fact is None), 2)
    rivals = choices((pair.edited for pair in pairs if not (pair.foils or adapter.labels)), 4)
    decided = []
    for pair in pairs:
        fact, foils = pair.original.fact, pair.foils
        if fact is None:
            taken = [foil for foil in foils or () if not isinstance(foil, Rest)]
            offered = next(tops)
            # A lone foil cannot be the fact too; among several, the others are left.
            if len(foils or ()) == 1:
                offered = [c for c in offered if not any(adapter.same(c, f) for f in taken)]
            fact = best(offered, "fact")
            if foils:
                foils = [
                    f for f in foils if f not in taken or not adapter.same(offered[0], f)
                ] or foils
        if foils is None and not adapter.labels:
            foils = [best((c for c in next(rivals) if not adapter.same(c, fact)), "foil")]
        if foils is None and (absence := adapter.default_foil()):
            foils = [absence]
        first, second = (
            asking.decide_foils(adapter, replace(each, fact=fact), foils)
            for each in (pair.original, pair.edited)
        )
        decided.append((first, second))
    settle([decision for both in decided for decision in both])
    return decided


def _summary(
    adapter: Adapter, decided: Iterable[tuple[_Pair, tuple[Decision, Decision]]], score: str
) -> Comparison:
    cells: dict[tuple[str, str], list[Floats]] = {}
    changes, inputs, warnings, same = [], [], [], 0
    for pair, both in decided:
        sides, margins = both[0].sides, np.array([each.margins for each in both])
        scores = scored(margins, score)
        for foil, column in zip(sides.foils, scores.T, strict=True):
            cells.setdefault((sides.fact, foil), []).append(column)
        most = int(np.abs(scores[0] - scores[1]).argmax())
        before, after = scores[:, most].tolist()
        flipped = bool((margins[0] > 0).all() and (margins[1] < 0).any())
        changes.append(
            Change(
                line=pair.line,
                fact=sides.fact,
                foil=sides.foils[most],
                before=before,
                after=after,
                flipped=flipped,
            )
        )
        inputs += [each.encoded for each in both]
        warnings += [text for each in both for text in each.sides.warnings]
        same += pair.original.segments == pair.edited.segments
    if same:
        warnings.append(f"Inputs that equal their edited form: {same:,} of {len(changes):,}.")
    effects = [
        effect
        for (fact, foil), rows in cells.items()
        for effect in drops(fact, [foil], *np.array(rows).T[:, :, None])
    ]
    return Comparison(
        effects=ranked(effects),
        measure="margin" if score == "margin" else "pairwise-probability",
        rows=len(changes),
        model=adapter.info,
        warnings=tuple(dict.fromkeys([*warnings_of(adapter, inputs), *warnings])),
        changes=tuple(changes),
    )
