"""The facts and foils that the user asked for: in a list, in a file, or by part of speech."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from rather.core.errors import RatherError, require
from rather.core.formats import PathLike, expanded
from rather.core.options import at_least
from rather.core.units import WORD
from rather.tables import Table, read_table
from rather.tables.files import BROKEN, BinaryFile, TextFile
from rather.tables.rows import listed, plain
from rather.tables.table import format_of, open_file

MIN_FOILS, MAX_FOILS = 3, 50_000
NAMES = ("foil", "foils", "word", "words", "token", "tokens", "text", "label", "labels")
_MAX_BYTES = 100_000_000
_JSON = re.compile(r'[\[{][\s\[{]*"\w')
_SEVERAL_CELLS = re.compile(r"\w.*[,;|\t]|^[,;|\t]\w")
_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*(?:[eE][-+]?\d+)?%?")
# spaCy tags this much of a corpus, which is plenty for its commonest words.
MAX_TAGGED_LINES = 5000
_NOT_WORDS = ("PUNCT", "SYM", "X", "SPACE", "_", "")
_WORD = regex.compile(WORD)
_COLUMNS = 10


def wanted_foils(foils: object, note: Callable[[str], None]) -> int | list[str]:
    """A number of foils; or a list of them, given as one or in a file."""
    if isinstance(foils, str | os.PathLike):
        foils = read_foils(foils, 2 * MAX_FOILS, note)  # a file may repeat some
    wanted: int | list[str]
    if isinstance(foils, list | tuple):
        wanted = names(foils, "foils")
    else:
        wanted = at_least(MIN_FOILS, "foils", foils)
    if (wanted if isinstance(wanted, int) else len(wanted)) > MAX_FOILS:
        raise RatherError(f"At most {MAX_FOILS:,} foils can be clustered. Ask for fewer.")
    return wanted


def names(given: Sequence[object], option: str) -> list[str]:
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise RatherError(f"`{option}` must be words or labels, as text, and none may be empty.")
    return list(dict.fromkeys(str(name).strip() for name in given))


def read_foils(path: PathLike, max_rows: int, note: Callable[[str], None]) -> list[str]:
    file = open_file(path)
    if file.size > _MAX_BYTES:
        raise RatherError(f"{file.name} is too large for a list of foils. Keep fewer.")

    def read(**options: Any) -> Table:
        return read_table(file, expect=NAMES, max_rows=max_rows, **options)

    format = named = format_of(file)
    if named in (None, "csv", "tsv"):
        # A foil may be "," or a quote, so only a file that is plainly more than a list is parsed.
        table = read(format="lines")
        lines = _cells(table, "text")
        if _JSON.match("".join(lines[:3]).lstrip()):
            format = "json"
        elif sum(bool(_SEVERAL_CELLS.search(line)) for line in lines) > len(lines) / 2:
            format = named or "csv"
        else:
            for guess in table.notes:
                note(guess)
            return _below_header(list(map(_unquoted, lines)), note) if named else lines

    table = read(format=format, header=False)
    grid = table.columns[0].startswith("column ")
    if grid and len(table.columns) > 1 and len(_of_words(table)) != 1:
        table, grid = read(format=format), False  # a header makes a column of numbers wordy too
    columns = [column for name in NAMES for column in table.columns if plain(column) == name]
    if not columns and len(columns := _of_words(table)) != 1:
        if named is None and format == "csv":
            note(f"Read each line of {file.name} as one foil, with its commas or tabs.")
            return lines
        raise RatherError(
            f"Cannot tell which column of {file.name} holds the foils. Call it 'foil'.\n"
            f"Its columns are {listed(table.columns)}."
        )
    for guess in (*table.notes, f"Took the foils from {listed(columns[:1])} of {file.name}."):
        note(guess)
    foils = _cells(table, columns[0])
    return _below_header(foils, note) if grid and len(table.columns) == 1 else foils


def _cells(table: Table, column: str) -> list[str]:
    if bad := next((row for row in table if row.problem), None):
        raise RatherError(f"{table.name}, line {bad.line}: {bad.problem}")
    return [cell for row in table if (cell := row.text(column)) is not None]


def _of_words(table: Table) -> list[str]:
    """The columns that hold anything but numbers, such as counts."""
    rows = [row.cells for row in table if not row.problem]
    return [
        column
        for column in table.columns
        if len(table.columns) == 1
        or not all(_NUMBER.fullmatch(str(cells.get(column)).strip()) for cells in rows)
    ]


def _unquoted(line: str) -> str:
    """A spreadsheet saves the foil , as ","."""
    quoted = re.fullmatch(r'"((?:[^"]|"")+)"', line)
    return quoted[1].replace('""', '"') if quoted else line


def _below_header(cells: list[str], note: Callable[[str], None]) -> list[str]:
    if cells and plain(cells[0]) in NAMES:
        note(f"Took {listed(cells[:1])} as the header, not as a foil.")
        return cells[1:]
    note(f"Found no header such as 'foil', so {listed(cells[:1])} is the first foil.")
    return cells


def commonest_by_tag(
    source: PathLike, lines: Iterable[str], count: int, note: Callable[[str], None]
) -> dict[str, list[str]]:
    """Each word that is among the `count` commonest of a tag, with those tags.

    `source` is a CoNLL-U file, or else a spaCy pipeline, which tags `lines`. Words are counted in
    any letter case, and spelt in their commonest.
    """
    at_least(1, "per_pos", count)
    path = expanded(source)
    treebank = path.is_file() or ".conll" in path.name
    spellings: dict[str, dict[str, Counter[str]]] = {}
    for word, tag in _treebank(path) if treebank else _tagged(str(source), lines, note):
        if tag not in _NOT_WORDS and _WORD.fullmatch(word):
            spellings.setdefault(tag, {}).setdefault(word.casefold(), Counter())[word] += 1
    tags: dict[str, list[str]] = {}
    for tag, words in sorted(spellings.items()):
        for forms in sorted(words.values(), key=lambda forms: -forms.total())[:count]:
            tags.setdefault(forms.most_common(1)[0][0], []).append(tag)
    if not tags:
        raise RatherError(f"{source} gives no word a part of speech. Give a tagged one.")
    return tags


def _treebank(path: Path) -> Iterator[tuple[str, str]]:
    inside = 0
    for number, line in TextFile(BinaryFile(path, str(path))).lines():
        if line is not None and (not line.strip() or line.startswith("#")):
            inside = 0
            continue
        cells = (line or "").split("\t")
        id_ = regex.fullmatch(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?", cells[0])
        if len(cells) != _COLUMNS or not id_ or BROKEN.search(cells[1]):
            raise RatherError(
                f"Line {number} of {path} is not CoNLL-U, which has {_COLUMNS} columns with tabs "
                "between them. Give a Universal Dependencies file."
            )
        if id_[2] == "-":
            inside = int(id_[3])  # the "ca" of "can't" is no word of running text
        elif not id_[2] and int(id_[1]) > inside:
            yield cells[1], cells[3]


def _tagged(
    name: str, lines: Iterable[str], note: Callable[[str], None]
) -> Iterator[tuple[str, str]]:
    try:
        tagger = require("spacy", "spacy").load(name, exclude=["ner", "parser", "lemmatizer"])
    except OSError:
        raise RatherError(
            f"{name} is neither a CoNLL-U file nor an installed spaCy pipeline. "
            "Check the path, or run: python -m spacy download en_core_web_sm"
        ) from None
    note(f"Tagging up to {MAX_TAGGED_LINES:,} lines with {name}.")
    for document in tagger.pipe(itertools.islice(lines, MAX_TAGGED_LINES), batch_size=32):
        whole = {word.span() for word in _WORD.finditer(document.text)}
        yield from ((t.text, t.pos_) for t in document if (t.idx, t.idx + len(t)) in whole)
