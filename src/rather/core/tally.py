"""Counts of messages about rows, such as why some were left out."""

import re
from dataclasses import dataclass

_LINES = 5
# Messages that differ only in a number or a quotation are of one kind.
_PARTICULARS = re.compile(r"""[-+]?\d[-+\d.,e]*|(?<!\w)'.*'|".*\"""")


@dataclass(frozen=True)
class Recurring:
    """A bad row's reason or a warning: its first wording, how often, and the first lines."""

    text: str
    rows: int
    lines: tuple[int, ...]


class Tally:
    def __init__(self) -> None:
        self._kinds: dict[str, Recurring] = {}

    def add(self, text: str, line: int) -> None:
        kind = _PARTICULARS.sub("", text)
        old = self._kinds.get(kind) or Recurring(text, 0, ())
        self._kinds[kind] = Recurring(old.text, old.rows + 1, (*old.lines, line)[:_LINES])

    def commonest(self, count: int | None = None) -> tuple[Recurring, ...]:
        return tuple(sorted(self._kinds.values(), key=lambda each: -each.rows)[:count])
