"""Rewrites a text as if it were about another group: by gender, or by the user's own words."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias
from unicodedata import normalize

import regex

from rather.core.formats import PathLike
from rather.core.units import UNSPACED
from rather.features.compare.gender import gendered
from rather.features.compare.swap_lists import word_pairs
from rather.features.compare.words import Replacement, cased_like

Swap: TypeAlias = str | PathLike | Mapping[str, str]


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
