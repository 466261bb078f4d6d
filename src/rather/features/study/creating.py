"""Makes a study: balanced items, their explanations and everyone's schedule."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, get_args

import numpy as np

from rather.core import progress
from rather.core.errors import RatherError, unknown
from rather.core.formats import PathLike, check_outputs, expanded, read_json
from rather.core.options import Eraser, at_least, note_of, takes_options
from rather.core.question import Question
from rather.features.confusable import Confusable
from rather.features.evaluation.cases import Cases, Tables
from rather.features.evaluation.contenders import (
    ComparedMethods,
    Evaluating,
    Names,
    check_names,
)
from rather.features.study import store
from rather.features.study.items import ScoredCase, find_twins, words
from rather.features.study.result import UNAIDED, Display, Study, StudyItem, Trial
from rather.loading import ModelSource, as_model
from rather.rows.pipeline import Rows

_SAVED = re.compile(rb'\W*format"\s*:\s*"rather\.')
TRIALS, MOST_TRIALS = 40, 500
PARTICIPANTS, MOST_PARTICIPANTS = 10, 1000


@takes_options
def create(
    model: ModelSource,
    data: Tables,
    out: PathLike,
    *,
    trials: int = TRIALS,
    participants: int = PARTICIPANTS,
    method: Names = None,
    erase: Eraser | None = None,
    display: Display = "signed",
    seed: int = 0,
    **options: Unpack[Evaluating],
) -> Study:
    """Write a study of whether explanations help people to predict a model.

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: Minimal pairs, rows with a fact and a foil, or a result of `confusable`.
        out: The folder to write. A study there is replaced only if it has no responses.
        trials: The questions for each participant.
        participants: How many will take part.
        method: One method or several. Each gives a plain and a contrastive condition.
        erase: How a unit is erased. The default suits the model.
        display: Whether colours show a score's sign.
        seed: For every random choice.
    """
    check_plan(out, trials, participants, display, seed)
    check_names(method, [erase] if erase else None)
    if options.get("truncate"):
        raise RatherError("Participants must see just what the model read. Leave `truncate` out.")
    rows, model = _rows(data), as_model(model)
    method = method or [name for name in ("input-x-gradient", "erasure") if name in model.methods()]
    compared = ComparedMethods(model, method, erase, True, options)
    forms = {
        f"{'contrastive' if contrastive else 'plain'} {contender.method}": compared.options(
            replace(contender, contrastive=contrastive)
        )
        for contender in compared.contenders
        for contrastive in (False, True)
    }
    conditions = (UNAIDED, *forms)
    if trials < len(conditions):
        raise RatherError(f"`trials` must be at least {len(conditions)}, one for each condition.")

    cases = Cases(model, rows, None, options)
    drawing, scheduling = np.random.default_rng(seed).spawn(2)
    items: list[StudyItem] = []
    twins = find_twins(compared, cases, trials, drawing)
    progress.expect(trials)
    for both in twins:
        with progress.watching(lambda *_: None):
            explained = list(Rows.over(both).map(partial(_item, compared, forms)).usable(cases))
        if len(explained) == 2:
            items += explained
            progress.advance(1)
        if len(items) == 2 * trials:
            break
    else:
        raise RatherError(
            f"Only {len(items) // 2} of the {trials} trials could be explained. Give fewer "
            f"`trials`.\n{cases.skipped.commonest(1)[0].text}"
        )

    study = Study(
        model=model.info,
        seed=int(seed),
        display=display,
        conditions=conditions,
        items=tuple(items),
        schedules=schedules(trials, len(conditions), participants, scheduling),
        skipped=cases.skipped.commonest(),
        notes=cases.notes,
    )
    study = replace(study, warnings=(*compared.unused, *_doubts(study)))
    if store.check_replaceable(out):
        said = "This replaces a study that had no responses. Its links no longer work."
        study = replace(study, notes=(*study.notes, said))
    store.create(out, study)
    note_of(options)(f"Next: rather study serve {out}")
    return study


def _rows(data: Any) -> Any:
    """A result of `confusable`, saved or not, stands for its examples."""
    if isinstance(data, str | os.PathLike) and (path := expanded(data)).is_file():
        # The format stands first. Without its zero bytes, UTF-16 reads as ASCII.
        with suppress(OSError), path.open("rb") as file:
            if _SAVED.match(file.read(200).replace(b"\0", b"")):
                data = Confusable.from_dict(read_json(path), str(data))
    if not isinstance(data, Confusable):
        return data
    if not data.examples:
        raise RatherError("That result of `confusable` has no examples. Make one that has.")
    return [vars(example) for example in data.examples]


def _item(
    compared: ComparedMethods, forms: dict[str, dict[str, Any]], case: ScoredCase
) -> StudyItem:
    """Each word is explained, so that either can be shown first."""
    asked = case.question
    orders = asked, {**asked, "fact": asked["foil"], "foil": asked["fact"]}
    questions = [Question.of(**order, **form) for form in forms.values() for order in orders]
    explanations = compared.model.explain_questions(questions)
    fact, foil = words(case)
    pairs = zip(explanations[::2], explanations[1::2], strict=True)
    return StudyItem(
        fact=fact,
        foil=foil,
        margin=case.margin,
        group=case.group,
        line=case.line,
        explanations=dict(zip(forms, pairs, strict=True)),
    )


def _doubts(study: Study) -> Iterator[str]:
    block = block_size(len(study.conditions))
    if len(study.schedules) % block:
        yield f"Conditions are fully counterbalanced only for a multiple of {block} participants."
    if study.display != "signed":
        return
    # Far below a half is a leak too: feedback teaches people to do the opposite.
    chance = max(0.1, 1 / math.sqrt(len(study.items)))
    for index, name in enumerate(study.conditions):
        accuracy = study.script_accuracy(index)
        if accuracy is not None and abs(accuracy - 0.5) > chance:
            yield (
                f"With {name}, the overall colour hints at the answer: the sign script is "
                f"{accuracy:.0%} right. To hide signs, use `display='magnitude'`."
            )


def check_plan(out: PathLike, trials: int, participants: int, display: str, seed: int) -> None:
    for name, count, most in (
        ("trials", trials, MOST_TRIALS),
        ("participants", participants, MOST_PARTICIPANTS),
    ):
        if at_least(1, name, count) > most:
            raise RatherError(f"`{name}` can be at most {most:,}.")
    at_least(0, "seed", seed)
    if display not in get_args(Display):
        raise unknown("display", display, get_args(Display))
    check_outputs(out=out)
    store.check_replaceable(out)


def block_size(conditions: int) -> int:
    """So many participants in a row see every item once in every condition."""
    return 2 * conditions


def schedules(
    twins: int, conditions: int, participants: int, random: np.random.Generator
) -> tuple[tuple[Trial, ...], ...]:
    """A trial for each participant and each pair of twins.

    A coin picks the twin, so every answer is a fresh toss. With a balanced list for each person,
    the feedback so far would tell what is left. The next participant gets the other twin, in the
    same condition and word order, which keeps the study as a whole exactly balanced.
    """
    made: list[tuple[Trial, ...]] = []
    while len(made) < participants:
        places = random.permutation(twins)
        for turn in range(conditions):
            twin, fact_first = random.integers(2, size=(2, twins))
            condition = (places + turn) % conditions
            for side in (twin, 1 - twin):
                made.append(
                    tuple(
                        Trial(int(2 * n + side[n]), int(condition[n]), bool(fact_first[n]))
                        for n in random.permutation(twins)
                    )
                )
    return tuple(made[:participants])
