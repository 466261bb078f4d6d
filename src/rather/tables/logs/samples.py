"""What the two tools' logs have in common: one run, and samples whose own text must be found."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rather.core.errors import RatherError
from rather.tables.posed import (
    CONTROL,
    Place,
    Posed,
    finished,
    texts_of,
)
from rather.tables.rows import TableRow, listed

# A shorter value of a document may stand in a few-shot example by chance.
_TELLING_WORDS = 4


def one_run(tasks: Sequence[tuple[str, Path]], models: set[Any]) -> None:
    repeated = [task for task, count in Counter(task for task, _ in tasks).items() if count > 1]
    if repeated or len(models) > 1:
        files = [str(file) for task, file in tasks if task in repeated[:1] or not repeated]
        raise RatherError(
            f"These logs are of several runs or models: {listed(files, 4)}. Name one."
        )


def own_fields(input: Any, document: object, choices: Sequence[str]) -> tuple[Place, ...]:
    """From the line on which a document's own text begins, after any few-shot examples."""
    *_, text = texts = texts_of(input)
    values = {value.strip() for value in _strings(document)}.difference(choices, [""])
    long = [value for value in values if len(value.split()) >= _TELLING_WORDS or len(values) == 1]
    block = len(text.rstrip()) - len(text.rstrip().rpartition("\n\n")[2])
    start = min((text.rfind(value) for value in long if value in text), default=block)
    turn = max((mark.end() for mark in CONTROL.finditer(text, 0, start)), default=0)
    start = max(turn, text.rfind("\n", 0, start) + 1)
    # A short question stands on the line above its long options.
    above = max(turn, text.rfind("\n", 0, max(0, start - 1)) + 1)
    if any(
        len(value) > 3 and text[above:start].rstrip(" ").endswith(f"{value}\n") for value in values
    ):
        start = above
    return ((len(texts) - 1, start, len(text)),)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def guarded(pose: Callable[[Mapping[str, Any]], Posed]) -> Callable[[TableRow], Posed]:
    def checked(row: TableRow) -> Posed:
        try:
            return finished(pose(row.cells))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise RatherError(f"The row is not as a log has it ({error!r:.80}).") from None

    return checked
