"""Whether a person would write a space between two texts, from what kind of thing each is."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import regex

from rather.core.units import UNSPACED


class Gap(NamedTuple):
    """One space or none, and whether the other would be unnatural."""

    text: str
    certain: bool


_SPACE, _NONE = Gap(" ", True), Gap("", True)
_LIKELY_SPACE, _LIKELY_NONE = Gap(" ", False), Gap("", False)

_WORD_START = r"(?:^|[\s\p{Ps}])"
_OPERATOR = r"[-+*/=<>^|&~×÷\p{Pd}]"
_WIDE = rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]"
# How the first text ends, how the second begins, and the gap. The first rule that fits decides.
_RULES = (
    (rf"^|\s|{_WIDE}", "", _NONE),
    ("", rf"\s|{_WIDE}", _NONE),
    # Brackets and quotes hold on to what is inside them.
    (rf"""[\p{{Ps}}\p{{Pi}}¿¡]|{_WORD_START}["'`]""", "", _NONE),
    (r"""[=:]["'`]""", "", _LIKELY_NONE),
    (rf'{_WORD_START}"[^"]+', '"', _NONE),
    (rf"{_WORD_START}`[^`]+", "`", _NONE),
    # What ends a word or a clause.
    ("", r"[\p{Pe}\p{Pf},;?%‰…]|[.:!](?![\w=])|(?:n['’]t|'(?i:s|t|d|m|re|ve|ll))\b", _NONE),
    ("", r"'(?!\w)|[°²³™®]", _LIKELY_NONE),
    # What begins a word, or joins two: $5, #tag, bob@example, well-known, and/or, l'eau.
    (r"(?<!\d ?)\p{Sc}|(?<!\w)#|@|\w[-/\\_]|://", r"\w", _NONE),
    (rf"{_WORD_START}'[^']+'", "", _LIKELY_SPACE),
    (r"[^\WsS]['’]", "", _NONE),
    (r"[sS]['’]", r"s\b", _LIKELY_NONE),
    # Within a number, an abbreviation or an address.
    (r"\d[.:]", r"\d", _LIKELY_NONE),
    (r"\d,", r"\d{3}\b", _LIKELY_NONE),
    (r"\d", r"[.:/–]\d|(?:st|nd|rd|th|s)\b", _LIKELY_NONE),
    (r"\d,?", r"-?\d", _LIKELY_SPACE),
    (r"\b\p{L}\.", r"\p{L}(?:\.|$)", _LIKELY_NONE),
    (r"(?:\bwww|[./@]\w{2,})\.", r"[\p{Ll}\d]", _LIKELY_NONE),
    (r"\w\.", r"\p{Ll}", _LIKELY_SPACE),
    # An operator or a dash is spaced on its right as it is on its left, but a sign is not.
    (r"(?:^|[^\d)]\s)[-−+±~]", r"\d", _LIKELY_NONE),
    (r"\s=+|\s[-=]+>", "", _SPACE),
    (rf"(?:^|\s){_OPERATOR}+|\*\*[^*]+\*\*", "", _LIKELY_SPACE),
    (rf"{_OPERATOR}|[\\_]|(?<!\d ?)\p{{Sc}}", "", _LIKELY_NONE),
    (r"\w", r"[-./_]\p{L}|[-/_@–—]$", _LIKELY_NONE),
    # A word or a number, alone or behind a bracket, a quote or a sign.
    (
        r"""[\w.,;:!?%…"'’\p{Pe}\p{Pf}]""",
        r"""[\p{Ps}\p{Pi}\p{Sc}"'¿¡#−-]*[\p{L}\p{N}]""",
        _SPACE,
    ),
    ("", "", _LIKELY_SPACE),
)
# A quotation that opened further back than this is not seen.
_CONTEXT = 300


def rules_after(before: str) -> tuple[int, ...]:
    """Two texts for which these are equal are followed by the same gaps."""
    return tuple(n for n, end in enumerate(_ENDINGS) if end.match(before[-_CONTEXT:]))


def gaps_after(before: str) -> Callable[[str], Gap]:
    """The gap between `before` and any text. Made once for the many foils of one prompt."""
    beginnings = _beginnings(rules_after(before))
    return lambda after: _RULES[int(beginnings.match(after).lastgroup[1:])][2]  # type: ignore[union-attr, index]


def gap_between(before: str, after: str) -> Gap:
    return gaps_after(before)(after) if after else _NONE


# Matched backwards, from the end of the text.
_ENDINGS = [regex.compile(end, regex.REVERSE) for end, _, _ in _RULES]


@functools.cache
def _beginnings(rules: tuple[int, ...]) -> regex.Pattern[str]:
    return regex.compile("|".join(f"(?P<r{n}>{_RULES[n][1]})" for n in rules))
