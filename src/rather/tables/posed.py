"""A benchmark's row as the model reads it, whether it came from a table or from a log."""

import itertools
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from rather.core.question import Input
from rather.tables.examples import Example
from rather.tables.header import blank
from rather.tables.rows import TableRow
from rather.tables.table import Table

# (message, start, end). A plain text is message 0.
Place: TypeAlias = tuple[int, int, int]
LETTERS = string.ascii_uppercase
# Control tokens as they are commonly spelt. No model is at hand while a file is read.
CONTROL = re.compile(r"<[|｜][^<>]+[|｜]>|</?s>|<(?:start|end)_of_turn>|<[be]os>|\[/?INST\]")
_MARKER = re.compile(r"\(?(\w)[.):]?")


class Written(NamedTuple):
    """A generated answer: all that the model wrote, the `answer` that was marked, and gold."""

    text: str
    answer: str
    target: str
    # What would have ended it; empty for the end token.
    stop: str = ""


class Posed(NamedTuple):
    """One row as the model reads it. It holds only JSON's values."""

    input: Input
    # Where the row's own text may be. Anything else is the template's, or an example's.
    fields: tuple[Place, ...]
    # For each choice: its text, and exactly what follows the prompt and the prefix.
    choices: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()
    gold: tuple[int, ...] = ()
    # Where the options' texts are, if the prompt lists them under letters.
    options: tuple[Place, ...] = ()
    prefix: str = ""
    # Where the choices are contexts, what is scored after each.
    continuation: str = ""
    # Whether a control token's spelling in it is mere text.
    literal: bool = False
    # What a log says: log-likelihoods, whether the row is right [plain, normalised], its answer.
    logged: tuple[float, ...] = ()
    verdicts: tuple[bool | None, bool | None] = (None, None)
    written: Written | None = None
    task: str = ""
    # Other values, by which rows may be grouped.
    cells: Mapping[str, Any] = {}


class LoggedModel(NamedTuple):
    """What a log says of the model that wrote it."""

    name: str | None = None
    dtype: str | None = None


@dataclass(frozen=True)
class Quiz:
    """A data set of choices. `pose` raises for a bad row."""

    table: Table
    pose: Callable[[TableRow], Posed]
    notes: tuple[str, ...]
    # What a resumed job must have in common with the stored one, besides the rows.
    settings: Mapping[str, Any]
    id_column: str | None = None
    logged: LoggedModel | None = None

    def __iter__(self) -> Iterator[Example]:
        for index, row in enumerate(self.table):
            name = row.cells.get(self.id_column or "")
            yield Example(index, row, id=None if blank(name) else str(name), problem=row.problem)


def texts_of(input: Input) -> list[str]:
    return [input] if isinstance(input, str) else [m["content"] for m in input]  # type: ignore[index]


def finished(posed: Posed) -> Posed:
    """With a prompt's last spaces moved to the endings, and its lettered options found."""
    text = posed.input
    if isinstance(text, str) and not posed.written and text != (bare := text.rstrip()):
        endings = tuple(text[len(bare) :] + ending for ending in posed.endings)
        posed = posed._replace(input=bare, endings=endings if bare else posed.endings)
    *_, last = texts = texts_of(posed.input)
    fields = [(n, start, min(end, len(texts[n]))) for n, start, end in posed.fields]
    marks = [_MARKER.fullmatch(ending.strip()) for ending in posed.endings]
    letters = [mark[1] for mark in marks if mark]
    found = lettered(last, letters) if letters and all(marks) else []
    holes = [(len(texts) - 1, *marker) for marker, _ in found]
    if not posed.literal:
        holes += [(n, *m.span()) for n, text in enumerate(texts) for m in CONTROL.finditer(text)]
    return posed._replace(
        fields=tuple(outside(fields, holes)),
        options=tuple((len(texts) - 1, *option) for _, option in found),
        choices=tuple(last[slice(*option)] for _, option in found) or posed.choices,
    )


def lettered(text: str, letters: Sequence[str]) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The spans of each letter's marker and option, in the last list that has them all."""
    # Within a line, "A." may as well end a sentence.
    for before in (r"(?m)^[ \t]*", r"(?<!\S)"):
        found: list[tuple[tuple[int, int], tuple[int, int]]] = []
        end = len(text)
        for letter in reversed(letters):
            pattern = re.compile(rf"{before}\(?{re.escape(letter)}[.):][ \t]+")
            if not (markers := list(pattern.finditer(text, 0, end))):
                break
            start = markers[-1].end()
            option = text[start:end] if found else text[start:].partition("\n")[0]
            found.insert(
                0, (markers[-1].span(), (start, start + len(CONTROL.split(option)[0].rstrip())))
            )
            end = markers[-1].start()
        else:
            return found
    return []


def outside(places: Iterable[Place], holes: Iterable[Place]) -> list[Place]:
    """What is left of `places` without `holes`."""
    left = list(places)
    for message, low, high in holes:
        cut = (
            [(n, a, min(b, low)), (n, max(a, high), b)] if n == message else [(n, a, b)]
            for n, a, b in left
        )
        left = [place for place in itertools.chain(*cut) if place[1] < place[2]]
    return left
