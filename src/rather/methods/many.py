"""Explains a stream of questions in shared batches. A bad question spoils only its own answer."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from rather.core.errors import Outage, RatherError
from rather.core.explanation import Explanation
from rather.core.question import Question
from rather.core.settings import Settings
from rather.methods import results
from rather.methods.attribution import attribute
from rather.models.asking import decide
from rather.models.backend import Backend

# Questions are read this far ahead, to be sorted by length.
WINDOW = 256
Asked = TypeVar("Asked")
T = TypeVar("T")


def explain_each(
    backend: Backend, items: Iterable[object], options: Mapping[str, Any], quick: bool = False
) -> Iterator[Explanation | RatherError]:
    """For each item of `Model.explain_many`, its explanation or what is wrong with it."""
    Settings.of(options)  # a bad option is everyone's fault, and is refused at once

    def explain(questions: Sequence[Question]) -> list[Explanation]:
        decisions = decide(backend, questions)
        return list(map(results.explanation, decisions, attribute(decisions, quick)))

    def answers() -> Iterator[Explanation | RatherError]:
        waiting = iter(items)
        while window := [_question(item, options) for item in itertools.islice(waiting, WINDOW)]:
            keys = list(map(repr, window))
            distinct = {k: q for k, q in zip(keys, window, strict=True) if isinstance(q, Question)}
            found = dict(zip(distinct, isolating(explain, list(distinct.values())), strict=True))
            for key, question in zip(keys, window, strict=True):
                answer = question if isinstance(question, RatherError) else found[key]
                if isinstance(answer, Explanation) and len(found) < len(window):
                    answer = replace(answer, scores=answer.scores.copy())
                yield answer

    return answers()


def isolating(
    work: Callable[[Sequence[Asked]], Sequence[T]], questions: Sequence[Asked]
) -> list[T | RatherError]:
    """`work` on all the questions; if that fails, on each half, until the fault stands alone."""
    try:
        return list(work(questions)) if questions else []
    except Outage:
        raise
    except RatherError as error:
        if len(questions) == 1:
            return [error]
    half = len(questions) // 2
    return isolating(work, questions[:half]) + isolating(work, questions[half:])


def _question(item: object, options: Mapping[str, Any]) -> Question | RatherError:
    arguments = item if isinstance(item, Mapping) and "role" not in item else {"input": item}
    if "input" not in arguments:
        return RatherError(
            'Each question needs an input: {"input": ..., "fact": ..., "foil": ...}.'
        )
    try:
        return Question.of(**{**options, **{str(name): value for name, value in arguments.items()}})
    except RatherError as error:
        return error
