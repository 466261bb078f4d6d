"""The part of `rather explain` that gives a ranker documents."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rather.core.formats import expanded
from rather.core.question import Question
from rather.flags.output import note, quote, showing_progress
from rather.render import label
from rather.tables.documents import Shelf, read_files

if TYPE_CHECKING:
    from rather.methods.ranking import Ranking
    from rather.model import Model

_SHOWN = 10


def about_documents(
    model: "Model", questions: list[Question], shelf: Shelf | None, files: Mapping[str, Any]
) -> tuple["Ranking", list[Question]]:
    """Prints the top of the ranking, and gives each question its two texts."""
    from rather.methods.ranking import Ranking

    query = questions[0]
    if query.paired and not shelf:  # a ranker takes no pair, so this is as `rather cite` is typed
        shelf = read_files(query.texts[1:2], **files)
        query = replace(query, segments=query.segments[:1] + query.segments[2:])
    with showing_progress("Ranking"):
        ranking = Ranking(model.backend, query, shelf, files)
        sides = ([each if shelf else _path(each) for each in (q.fact, q.foil)] for q in questions)
        questions = [ranking.question(*pair) for pair in sides]
    for place, document in enumerate(ranking.documents[:_SHOWN], 1):
        quote(f"{place:>2}. {document.score:>+8.3f}  {label(document.name, 80)}")
    if (more := len(ranking.documents) - _SHOWN) > 0:
        note(f"    and {more:,} more")
    return ranking, questions


def _path(side: object) -> object:
    """A plain word stays a text, even if a file happens to have that name."""
    marked = isinstance(side, str) and ("." in side.strip(".") or os.sep in side)
    return Path(str(side)) if marked and os.path.exists(expanded(str(side))) else side  # noqa: PTH110
