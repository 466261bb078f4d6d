"""Rows of preferences, in the form that a job's ranker can read."""

from typing import TYPE_CHECKING

from rather.core.errors import RatherError
from rather.core.question import Question
from rather.features.shared.jobs import Job
from rather.tables.examples import Examples, with_rivals

if TYPE_CHECKING:
    from rather.model import Model


def for_ranker(job: Job, examples: Examples) -> Examples:
    return with_rivals(examples, job.ask(_takes_chats))


def _takes_chats(model: "Model") -> bool:
    backend = model.backend
    try:
        backend.about(backend.encode(Question.of({"role": "user", "content": "a"})), "b", ["c"])
    except RatherError:
        return False
    return True
