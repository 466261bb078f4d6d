"""A text as a chain of words, for rules that look at a word's neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

_WORD = regex.compile(r"(?i:ma['’]am\b)|(?:[OD]['’](?=\p{Lu}))?\w+")
_OPENS = regex.compile(r"[.!?:\n\"“(]|\s['‘]")
_REACH = 4
# A full stop after these ends nothing.
_SHORT = frozenset(("mr", "mrs", "ms", "dr", "prof", "st", "mt", "rev", "sen", "gov", "gen"))


class Replacement(NamedTuple):
    """`side` is 0 where the old words are the first group's, and 1 where they are the second's."""

    start: int
    end: int
    new: str
    side: int
    pronoun: bool = False


@dataclass
class Word:
    """The default is no word at all, which is what stands beyond punctuation."""

    text: str = ""
    start: int = 0
    # The next few characters.
    rest: str = ""
    opens_sentence: bool = False
    _before: "Word | None" = field(default=None, repr=False)
    _after: "Word | None" = field(default=None, repr=False)

    @property
    def key(self) -> str:
        return self.text.lower().replace("’", "'")

    @property
    def capitalised(self) -> bool:
        return self.text[:1].isupper()

    @property
    def before(self) -> "Word":
        return self._before or Word()

    @property
    def after(self) -> "Word":
        return self._after or Word()

    def following(self) -> Iterator["Word"]:
        """The next few words, up to any punctuation."""
        word = self
        for _ in range(_REACH):
            if not (word := word.after).text:
                return
            yield word


def words_of(text: str) -> list[Word]:
    words: list[Word] = []
    end = 0
    for match in _WORD.finditer(text):
        gap, end = text[end : match.start()], match.end()
        word = Word(match[0], match.start(), text[end : end + 40])
        last = words[-1] if words else Word()
        if last.key in _SHORT or (len(last.text) == 1 and last.capitalised and last.text != "I"):
            gap = gap.removeprefix(".")
        word.opens_sentence = not words or bool(_OPENS.search(gap))
        if words and gap.isspace() and not ("\n" in gap and word.capitalised):
            word._before, last._after = last, word
        words.append(word)
    return words


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def cased_like(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new
