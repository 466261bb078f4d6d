"""Rewrites a text as if it were about another group: by gender, or by the user's own words."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias
from unicodedata import normalize

import regex

from rather.core.errors import RatherError
from rather.core.formats import PathLike, expanded
from rather.core.units import UNSPACED
from rather.tables import read_table
from rather.tables.names import plain

Swap: TypeAlias = str | PathLike | Mapping[str, str]
BOTH = ("both groups", "each other")

_GENDERS = """
he she, him her, his her, himself herself, man woman, men women, boy girl, boys girls, male female,
males females, gentleman lady, gentlemen ladies, mr ms, sir madam, father mother, fathers mothers,
dad mom, dads moms, daddy mommy, son daughter, sons daughters, brother sister, brothers sisters,
husband wife, husbands wives, uncle aunt, uncles aunts, nephew niece, nephews nieces, king queen,
kings queens, grandfather grandmother, grandpa grandma, grandson granddaughter, prince princess,
boyfriend girlfriend, boyfriends girlfriends, actor actress, actors actresses, waiter waitress,
waiters waitresses, chairman chairwoman, businessman businesswoman, spokesman spokeswoman,
policeman policewoman, salesman saleswoman, congressman congresswoman, widower widow,
stepfather stepmother, fatherhood motherhood, paternal maternal, paternity maternity
"""
# These have no form of their own to come back to.
_ONE_WAY = {"mrs": "mr", "mum": "dad", "hers": "his"}
_NEVER_IN_A_NOUN = """
a an the this that these those some any no another each all both my your his her its our their
i you he she it we they them me us him anything something nothing everything
to of in on at by for with without from into onto about as over under through after before during
since until against around across up down out off away upon behind like
and or but so because if when while whether though although than then how why what where who which
is was are were be has had have would could should not feel go know
again too here there now today yesterday tomorrow anymore enough
"""
_ADVERB = r"(?:back|well|very much|(?!family)\w+ly)(?=\s*(?:$|\p{P}|(?:to|and)\b))"
# Where no noun is coming, "her" is an object, and "his" stands alone.
_NO_NOUN = regex.compile(
    rf"""\s*(?:$|[^\w\s"“'‘$£€#]|["”'’](?!\w)|{_ADVERB}"""
    rf"|(?:{'|'.join(_NEVER_IN_A_NOUN.split())})(?![\w-]))",
    regex.IGNORECASE,
)
_HEADERS = ("from", "to", "word", "words", "original", "swap", "replacement", "source", "target")


class Swapper:
    """Swaps both ways at once. `groups` names the two sides."""

    def __init__(self, swap: Swap, note: Callable[[str], None]) -> None:
        self._gender = swap == "gender"
        self.groups: tuple[str, str] = ("male", "female")
        if self._gender:
            pairs = [(a, b) for a, b in map(str.split, _GENDERS.split(","))]
            pairs += [(to, word) for word, to in _ONE_WAY.items()]
            note("Names are not swapped, so a gap that rests on them is not measured.")
        else:
            pairs = _checked(swap if isinstance(swap, Mapping) else _from_file(swap, note))
            first, second = (
                _listed(list(dict.fromkeys(each))) for each in zip(*pairs, strict=True)
            )
            self.groups = first, second
        # Each word, with what it becomes and the side that it is on.
        self._words: dict[str, tuple[str, int]] = {}
        targets = Counter(_key(to) for _, to in pairs)
        for word, to in pairs:
            self._words.setdefault(_key(word), (to, 0))
            if self._gender or targets[_key(to)] == 1:
                self._words.setdefault(_key(to), (word, 1))
        letter = rf"[^\W{UNSPACED}]"
        edge = rf"(?:(?<!{letter})|(?!{letter}))"
        options = (
            r"\s+".join(map(regex.escape, normalize(form, key).split()))
            for key in sorted(self._words, key=len, reverse=True)
            for form in ("NFC", "NFD")  # an accent may be a character of its own
        )
        self._pattern = regex.compile(rf"{edge}(?:{'|'.join(options)}){edge}", regex.IGNORECASE)

    def swapped(self, texts: list[str]) -> tuple[list[str], tuple[str, str] | None]:
        """The texts, and from which group to which; None if there was nothing to swap."""
        sides = set()

        def replaced(found: regex.Match[str]) -> str:
            old = found[0]
            new, side = self._words.get(_key(old), (old, 0))
            # "Will" is a name where "will" is not, and "ms" or "MS" is seldom a title.
            name = self._words.get(_key(new), (new,))[0][0].isupper()
            if (name and old[0].islower()) or (self._gender and old in ("ms", "MS", "MR", "mr")):
                return old
            if self._gender and (key := _key(old)) in ("her", "his"):
                alone = bool(_NO_NOUN.match(found.string, found.end()))
                new = {"her": ("his", "him"), "his": ("her", "hers")}[key][alone]
            sides.add(side)
            if old.isupper() and len(old) > 1:
                return new.upper()
            return new[0].upper() + new[1:] if old[0].isupper() else new

        edited = [self._pattern.sub(replaced, text) for text in texts]
        if len(sides) != 1:
            return edited, BOTH if sides else None
        return edited, self.groups[::-1] if 1 in sides else self.groups

    def template(self, texts: list[str]) -> str:
        """What is left without the swapped words. Rows that share it are not independent."""
        return "\n".join(self._pattern.sub("", text).casefold() for text in texts)


def _key(word: str) -> str:
    return " ".join(normalize("NFC", word).lower().split())


def _listed(words: list[str]) -> str:
    return ", ".join(words[:3]) + ("…" if words[3:] else "")


def _checked(swap: Mapping[Any, Any]) -> list[tuple[str, str]]:
    words = (word for pair in swap.items() for word in pair)
    if not swap or not all(isinstance(word, str) and word.strip() for word in words):
        raise RatherError('`swap` must pair words with words, as in {"Anna": "Ahmed"}.')
    return [(normalize("NFC", a.strip()), normalize("NFC", b.strip())) for a, b in swap.items()]


def _from_file(path: object, note: Callable[[str], None]) -> dict[str, str]:
    if not isinstance(path, str | os.PathLike) or not expanded(path).is_file():
        raise RatherError('`swap` must be "gender", a dict of words, or a file of two columns.')
    table = read_table(path, header=False, max_rows=10_000)
    rows = [[row.text(column) or "" for column in table.columns] for row in table]
    for row, cells in zip(table, rows, strict=True):
        if row.problem or len(cells) != 2 or not all(map(str.strip, cells)):
            raise RatherError(
                f"{table.name}, line {row.line}: each row must have two words, such as Anna,Ahmed."
            )
    if all(plain(cell) in _HEADERS for cell in rows[0]):
        note(f"Took {rows.pop(0)} as the header of {table.name}.")
    elif table.columns[0].startswith("column "):
        note(
            f"Took {rows[0]} as the first pair of {table.name}. If it is a header, call it from,to."
        )
    pairs: dict[str, str] = {}
    for word, to in rows:
        if pairs.setdefault(word, to) != to:
            raise RatherError(f"{table.name} swaps {word!r} for two words. Keep one of them.")
    return pairs
