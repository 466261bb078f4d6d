"""The model's part of `errors`: predict each row, and explain the mistakes."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.question import Question
from rather.features.errors.result import SMALL_ERASURE
from rather.features.shared.inputs import top_labels
from rather.features.shared.jobs import bad_row
from rather.features.shared.witness import Gap, Row, decision_gaps
from rather.jobs import Record
from rather.methods import results
from rather.methods.attribution import attribute
from rather.methods.flip import find_flip
from rather.methods.many import isolating
from rather.model import Model
from rather.models.asking import decide
from rather.models.backend import Backend
from rather.models.decision import score_unedited

# Passes beyond the explanation's own: two greedy steps, and putting a word back.
FLIP_BUDGET = 20


def check_options(model: Model, rows: Sequence[Record], options: Mapping[str, Any]) -> None:
    """Raise if no row could be explained, as with a segment that none has. No pass is run."""
    questions = [Question.of(row["input"], *model.labels[:2], **options) for row in rows]
    tried = isolating(functools.partial(decide, model.backend), questions)
    failures = [each for each in tried if isinstance(each, RatherError)]
    if failures and len(failures) == len(tried):
        raise failures[0]


def predict(model: Model, rows: Sequence[Record], options: Mapping[str, Any]) -> list[int | str]:
    """For each row, the position of the model's top label, or why it has none."""
    if model.info.task == "ranker":
        return _orders(model, rows, options)
    answers = top_labels(model, [row["input"] for row in rows], options)
    return [
        model.labels.index(each) if isinstance(each, str) else bad_row(each) for each in answers
    ]


def _orders(model: Model, rows: Sequence[Record], options: Mapping[str, Any]) -> list[int | str]:
    """0 where a ranker puts the right text first, and 1 where it does not."""

    def wrong(some: Sequence[Record]) -> list[int]:
        questions = [Question.of(row["input"], *row["rivals"], **options) for row in some]
        score_unedited(decisions := decide(model.backend, questions))
        return [int(decision.margins[0] <= 0) for decision in decisions]

    return [each if isinstance(each, int) else bad_row(each) for each in isolating(wrong, rows)]


def judge(
    model: Model, rows: Sequence[Record], *, names: Sequence[str], options: Mapping[str, Any]
) -> list[Record]:
    """Each row's prediction, and a mistake's explanation. `names` are what to call the labels."""
    records: list[Record] = []
    wrong = {}
    for n, (row, top) in enumerate(zip(rows, predict(model, rows, options), strict=True)):
        records.append(
            {"gold": row["gold"], "problem" if isinstance(top, str) else "predicted": top}
        )
        if isinstance(top, int) and top != row["gold"]:
            wrong[n] = _mistake(model, row, top, options)

    answers = isolating(functools.partial(_explain, model.backend), list(wrong.values()))
    for record, answer in zip((records[n] for n in wrong), answers, strict=True):
        if isinstance(answer, RatherError):
            record["problem"] = bad_row(answer)
            continue
        sides: dict[str, Any] = {"fact": names[record["predicted"]], "foil": names[record["gold"]]}
        flip = answer.flip and replace(answer.flip, **sides)
        record["explanation"] = replace(answer, flip=flip, **sides).to_dict()
    return records


def gaps(model: Model, rows: Sequence[Row], options: Mapping[str, Any]) -> list[Gap]:
    """How far today's answer is from each stored one. A right row stores only its prediction."""
    tops = predict(model, [row for row, _ in rows], options)
    pairs = zip(tops, rows, strict=True)
    found = [Gap(0 if top == record["predicted"] else math.inf) for top, (_, record) in pairs]
    wrong = {
        n: pair for n, pair in enumerate(rows) if "explanation" in pair[1] and not any(found[n])
    }
    asked = [_mistake(model, row, record["predicted"], options) for row, record in wrong.values()]
    measured = decision_gaps(decide(model.backend, asked), [record for _, record in wrong.values()])
    for n, gap in zip(wrong, measured, strict=True):
        found[n] = gap
    return found


def _mistake(model: Model, row: Record, top: int, options: Mapping[str, Any]) -> Question:
    labels = row.get("rivals", model.labels)
    return Question.of(row["input"], labels[top], labels[row["gold"]], **options)


def _explain(backend: Backend, questions: Sequence[Question]) -> list[Explanation]:
    decisions = decide(backend, questions)
    return [
        replace(
            results.explanation(decision, found),
            flip=find_flip(decision, FLIP_BUDGET, known=found, most=SMALL_ERASURE),
        )
        for decision, found in zip(decisions, attribute(decisions), strict=True)
    ]
