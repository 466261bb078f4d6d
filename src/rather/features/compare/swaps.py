"""Rewrites a text as if it were about another group: by gender, or by the user's own words."""

import csv
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias
from unicodedata import normalize

import regex

from rather.core.errors import RatherError
from rather.core.formats import PathLike, expanded, read_json
from rather.core.units import UNSPACED
from rather.features.compare.gender import gendered
from rather.features.compare.grammar import Replacement, cased_like
from rather.tables import read_table
from rather.tables.rows import listed

Swap: TypeAlias = str | PathLike | Mapping[str, str]
_MOST_ROWS = 10_000
# The words that the names of the two columns are made of.
_HEADING = regex.compile(
    r"(?:(?:from|to|words?|names?|terms?|original|swap|swapped|replace|replacement|with|source|target"
    r"|old|new|before|after|first|second|group|male|female|masculine|feminine)(?:[\W_]+|$|(?=\d)))+"
    r"[ab12]?",
    regex.IGNORECASE,
)
_Rows = list[tuple[int, list[str]]]


class Swapper:
    """Swaps both ways at once. `groups` names the two sides."""

    def __init__(self, swap: Swap, note: Callable[[str], None]) -> None:
        self._find: Callable[[list[str]], list[list[Replacement]]] = gendered
        self._note, self.groups = note, ("male", "female")
        if swap != "gender":
            pairs = word_pairs(swap, note)
            first, second = (_listed([*dict.fromkeys(side)]) for side in zip(*pairs, strict=True))
            self._find, self.groups = _WordList(pairs), (first, second)

    def swapped(self, texts: list[str]) -> tuple[list[str], tuple[str, str] | None]:
        """The texts, and from which group to which; None if there was nothing to swap.

        Texts that name both groups are about the one of their first pronoun, or else first word.
        """
        by_text = self._find(texts)
        if not (swaps := [swap for swaps in by_text for swap in swaps]):
            return texts, None
        if len({swap.side for swap in swaps}) > 1:
            self._note("A row with both groups counts under that of its first pronoun or word.")
        lead = max(swaps, key=lambda swap: swap.pronoun)
        edited = list(map(_replaced, texts, by_text))
        return edited, self.groups[::-1] if lead.side else self.groups

    def template(self, texts: list[str]) -> str:
        """What is left without the swapped words. Rows that share it are not independent."""
        blanks = ([swap._replace(new="") for swap in swaps] for swaps in self._find(texts))
        return "\n".join(map(_replaced, texts, blanks)).casefold()


class _WordList:
    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        # Each word, with what it becomes and the side that it is on.
        self._words: dict[str, tuple[str, int]] = {}
        targets = Counter(_key(to) for _, to in pairs)
        for word, to in pairs:
            self._words.setdefault(_key(word), (to, 0))
            if targets[_key(to)] == 1:
                self._words.setdefault(_key(to), (word, 1))
        letter = rf"[^\W{UNSPACED}]"
        edge = rf"(?:(?<!{letter})|(?!{letter}))"
        options = (
            r"\s+".join(map(regex.escape, normalize(form, key).split()))
            for key in sorted(self._words, key=len, reverse=True)
            for form in ("NFC", "NFD")  # an accent may be a character of its own
        )
        self._pattern = regex.compile(rf"{edge}(?:{'|'.join(options)}){edge}", regex.IGNORECASE)

    def __call__(self, texts: list[str]) -> list[list[Replacement]]:
        return [list(self._replacements(text)) for text in texts]

    def _replacements(self, text: str) -> Iterator[Replacement]:
        for match in self._pattern.finditer(text):
            old = match[0]
            new, side = self._words.get(_key(old), (old, 0))
            # "Will" is a name where "will" is not.
            name = self._words.get(_key(new), (new,))[0][0].isupper()
            if not (name and old[0].islower()):
                yield Replacement(match.start(), match.end(), cased_like(old, new), side)


def _replaced(text: str, swaps: list[Replacement]) -> str:
    starts = [0, *(swap.end for swap in swaps)]
    pieces = (text[at : swap.start] + swap.new for at, swap in zip(starts, swaps, strict=False))
    return "".join(pieces) + text[starts[-1] :]


def _key(word: str) -> str:
    return " ".join(normalize("NFC", word).lower().split())


def _listed(words: list[str]) -> str:
    return ", ".join(words[:3]) + ("…" if words[3:] else "")


def word_pairs(swap: object, note: Callable[[str], None]) -> list[tuple[str, str]]:
    pairs = swap if isinstance(swap, Mapping) else _from_file(swap, note)
    words = (word for pair in pairs.items() for word in pair)
    if not pairs or not all(isinstance(word, str) and word.strip() for word in words):
        raise RatherError('`swap` must pair words with words, as in {"Anna": "Ahmed"}.')
    return [(normalize("NFC", a.strip()), normalize("NFC", b.strip())) for a, b in pairs.items()]


def _from_file(path: object, note: Callable[[str], None]) -> Mapping[Any, Any]:
    if not isinstance(path, str | os.PathLike) or not expanded(path).is_file():
        raise RatherError('`swap` must be "gender", a dict of words, or a file of two columns.')
    suffix = expanded(path).suffix.lower()
    if suffix == ".json" and isinstance(whole := read_json(path), dict):
        return whole
    rows = _cells(path) if suffix in (".xlsx", ".parquet", ".json", ".jsonl") else _lines(path)
    rows, columns = _below_heading(rows, str(path), note)
    pairs: dict[str, str] = {}
    for line, cells in rows:
        word, to = (cells[n] if n < len(cells) else "" for n in columns)
        if not (word and to):
            raise RatherError(
                f"{path}, line {line}: each row must have two words, such as Anna,Ahmed."
            )
        if pairs.setdefault(word, to) != to:
            raise RatherError(
                f"{path} swaps {word!r} for two words. Keep one of them, or head the two columns "
                "to swap from,to."
            )
    if others := [c for _, cells in rows for n, c in enumerate(cells) if c and n not in columns]:
        first, second = (n + 1 for n in columns)
        note(f"Swapped columns {first} and {second} of {path}, and not {listed(others, 3)}.")
    return pairs


def _cells(path: str | os.PathLike[str]) -> _Rows:
    table = read_table(path, header=False, max_rows=_MOST_ROWS)
    rows = [(r.line, [(r.text(name) or "").strip() for name in table.columns]) for r in table]
    named = all(_HEADING.fullmatch(name) for name in table.columns[:2])
    return (
        [(0, list(table.columns)), *rows] if named or {"from", "to"} <= {*table.columns} else rows
    )


def _lines(path: str | os.PathLike[str]) -> _Rows:
    """Rows may differ in width, as a title's does, and one with a remark."""
    lines = [
        (r.line, r.text("text") or "")
        for r in read_table(path, format="lines", max_rows=_MOST_ROWS)
    ]
    separator = max("\t;,|", key=lambda mark: sum(mark in text for _, text in lines))
    return [
        (line, [cell.strip() for cell in cells])
        for line, text in lines
        for cells in csv.reader([text], delimiter=separator, skipinitialspace=True)
        if any(cells) and not text.startswith(("# ", "sep="))
    ]


def _below_heading(rows: _Rows, name: str, note: Callable[[str], None]) -> tuple[_Rows, list[int]]:
    """The rows under any title and header, and the two columns that hold the words."""
    if not (wide := [n for n, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1]):
        raise RatherError(f"{name} has no row with two words, such as Anna,Ahmed. Add some.")
    start, columns = wide[0], None
    # A title may have a comma in it, so the header may be the second such row.
    for n in wide[:2]:
        cells = [cell.lower() for cell in rows[n][1]]
        named = [at for at, cell in enumerate(cells) if _HEADING.fullmatch(cell)]
        named = [cells.index("from"), cells.index("to")] if {"from", "to"} <= {*cells} else named
        # "male,female" is as good a pair as a header, unless it stands over names.
        pair = cells[:2] in (
            ["male", "female"],
            ["female", "male"],
            ["old", "new"],
            ["before", "after"],
        )
        over_names = all(below[0][:1].isupper() for _, below in rows[n + 1 :])
        if len(named) > 1 and rows[n + 1 :] and (not pair or (n == start and over_names)):
            start, columns = n + 1, named[-2:] if cells[named[0]] == "group" else named[:2]
            break
    if skipped := [", ".join(filter(None, cells)) for line, cells in rows[:start] if line]:
        note(f"Skipped {listed(skipped, 3)} at the top of {name}.")
    if columns is None:
        # Row numbers, and an empty margin, are no words.
        last = rows[-1][1]
        worded = [at for at, cell in enumerate(last) if cell and not cell.isdigit()]
        columns = worded[:2] if len(worded) > 1 else [0, 1]
        first = listed(rows[start][1])
        note(f"Took {first} as the first pair of {name}. If it is a header, call it from,to.")
    return rows[start:], columns
