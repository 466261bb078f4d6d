"""Makes a study: balanced items, their explanations and everyone's schedule."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from rather.core import progress
from rather.core.errors import RatherError, unknown
from rather.core.formats import PathLike, expanded, read_json
from rather.core.settings import ERASERS
from rather.features.confusable.result import Confusable
from rather.features.shared.cases import Cases
from rather.features.shared.contenders import ComparedMethods, Names, checked_options
from rather.features.shared.jobs import ModelSource, bad_row
from rather.features.shared.options import Evaluating
from rather.features.study import store
from rather.features.study.items import ScoredCase, find_twins, words
from rather.features.study.plan import PARTICIPANTS, TRIALS, check_plan
from rather.features.study.result import UNAIDED, Display, Item, Study
from rather.features.study.schedule import block_size, schedules
from rather.methods.many import explain_each
from rather.model import as_model

_SAVED = re.compile(rb'\W*format"\s*:\s*"rather\.')


def create(
    model: ModelSource,
    data: Any,
    out: PathLike,
    *,
    trials: int = TRIALS,
    participants: int = PARTICIPANTS,
    method: Names = None,
    erase: str | None = None,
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
        erase: One operator's name, or several.
        display: Whether colours show a score's sign.
        seed: For every random choice.
        options: `limit`, `labels`, `note`, any of `rather.Options`, and those in docs/data.md.
    """
    check_plan(out, trials, participants, display, seed)
    explaining, reading = checked_options(method, erase, options)
    if explaining.get("truncate"):
        raise RatherError("Participants must see just what the model read. Leave `truncate` out.")
    if erase is not None and erase not in ERASERS:
        raise unknown("erase", erase, ERASERS)
    rows, model = _rows(data), as_model(model)
    gradients = model.backend.derivatives is not None
    method = method or (["input-x-gradient", "erasure"] if gradients else ["erasure"])
    compared = ComparedMethods(model, method, erase, True, explaining)
    forms = {
        f"{'contrastive' if contrastive else 'plain'} {each.method}": compared.options(
            replace(each, contrastive=contrastive)
        )
        for each in compared.contenders
        for contrastive in (False, True)
    }
    conditions = (UNAIDED, *forms)
    if trials < len(conditions):
        raise RatherError(f"`trials` must be at least {len(conditions)}, one for each condition.")

    cases = Cases(model, rows, evidence=False, **reading)
    drawing, scheduling = np.random.default_rng(seed).spawn(2)
    items: list[Item] = []
    twins = find_twins(compared, cases, trials, drawing)
    progress.expect(trials)
    for both in twins:
        with progress.watching(lambda *_: None):
            explained = list(_explained(compared, forms, both, cases))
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


def _explained(
    compared: ComparedMethods,
    forms: dict[str, dict[str, Any]],
    twins: Sequence[ScoredCase],
    cases: Cases,
) -> Iterator[Item]:
    """Each word is explained, so that either can be shown first."""
    for case, margin in twins:
        asked = case.question
        orders = asked, {**asked, "fact": asked["foil"], "foil": asked["fact"]}
        questions = [{**order, **options} for options in forms.values() for order in orders]
        explanations = []
        for answer in explain_each(compared.backend, questions, {}):
            if isinstance(answer, RatherError):
                cases.skip(bad_row(answer), case.group, case.line)
                return
            explanations.append(answer)
        fact, foil = words(case)
        pairs = zip(explanations[::2], explanations[1::2], strict=True)
        yield Item(
            fact=fact,
            foil=foil,
            margin=margin,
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
