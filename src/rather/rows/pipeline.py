"""The way that every row takes: read, check, map its label, make its question, batch, store.

Each step is a function of good rows. A row on which a step raises a `RatherError` becomes a bad
row: later steps pass it by, and it ends up counted or stored with its reason. An `Outage` is not a
row's fault, and stops everything.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

from rather.core.errors import Outage, RatherError, attempts
from rather.core.formats import Stored
from rather.core.question import WINDOW
from rather.jobs import Item, Record
from rather.tables import Example

T = TypeVar("T")
U = TypeVar("U")


class Skipping(Protocol):
    def skip(self, row: Any, reason: str) -> None:
        """Hears each bad row, as it was before the first step."""


class Rows(Generic[T]):
    """A lazy stream, which can be read once. It pairs each row with what has become of it."""

    def __init__(self, pairs: Iterable[tuple[Any, T | RatherError]]) -> None:
        self._pairs = pairs

    @staticmethod
    def read(examples: Iterable[Example]) -> "Rows[Example]":
        return Rows((row, RatherError(row.problem) if row.problem else row) for row in examples)

    @staticmethod
    def over(rows: Iterable[U]) -> "Rows[U]":
        return Rows((row, row) for row in rows)

    def map(self, step: Callable[[T], U]) -> "Rows[U]":
        def attempt(value: T | RatherError) -> U | RatherError:
            try:
                return value if isinstance(value, RatherError) else step(value)
            except Outage:
                raise
            except RatherError as error:
                return error

        return Rows((row, attempt(value)) for row, value in self._pairs)

    def batch(self, step: Callable[[Sequence[T]], Iterable[U]], size: int = WINDOW) -> "Rows[U]":
        """For a step that shares the model's passes between `size` rows."""
        rows, values = itertools.tee(self._pairs)
        answers = attempts(step, (value for _, value in values), size)
        return Rows((row, answer) for (row, _), answer in zip(rows, answers, strict=True))

    def usable(self, skipped: Skipping) -> Iterator[T]:
        """What became of the good rows."""
        for row, value in self._pairs:
            if isinstance(value, RatherError):
                skipped.skip(row, str(value))
            else:
                yield value

    def items(self: "Rows[Item]") -> Iterator[Item]:
        """A file's rows for a job, each with what is stored of it before any model sees it."""
        for row, item in self._pairs:
            known = {name: getattr(row, name) for name in ("index", "line", "id", "label")}
            record = {name: value for name, value in known.items() if value is not None}
            if isinstance(item, RatherError):
                yield Item(record | {"problem": str(item)})
            else:
                yield Item(record | item.record, item.question)

    def records(self: "Rows[Record]") -> Iterator[Record]:
        """What a job's worker adds to each stored row."""
        for _, value in self._pairs:
            if isinstance(value, RatherError):
                yield {"problem": str(value)}
            else:
                yield {k: v.to_dict() if isinstance(v, Stored) else v for k, v in value.items()}
