"""Users' strings and raw numbers, made safe and short enough to read."""

import math

import regex

# Joiners, direction marks, soft hyphens, Arabic number signs and flag tags belong to real writing.
_HIDDEN = regex.compile(
    r"\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f(*SKIP)(*FAIL)"
    r"|(?![\n\t\u200c-\u200f\u061c\xad\u0600-\u0605\u06dd])"
    r"[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\ufffe\uffff]"
)
_BLANK = regex.compile(r"[\s\p{Cf}\p{Variation_Selector}]*")
_MARKS = {" ": "␣", "\n": "↵", "\t": "⇥"}


def escaped(text: str) -> str:
    """`text` as Python would spell it in ASCII."""
    return text.encode("unicode_escape").decode()


def printable(text: str) -> str:
    """`text` with control characters, escape codes and bidi overrides spelt out, as `\\x1b`.

    Line breaks and tabs stay.
    """
    return _HIDDEN.sub(lambda match: escaped(match[0]), text.replace("\r\n", "\n"))


def is_blank(text: str) -> bool:
    """Whether `text` leaves no ink."""
    return bool(_BLANK.fullmatch(text))


def marks(blank: str) -> str:
    """A visible sign for each blank character."""
    return "".join(_MARKS.get(character) or escaped(character) for character in blank)


def label(text: str, limit: int = 60) -> str:
    """`text` on one line, with outer spaces visible, and "…" for the middle of a long one."""
    if len(text) > limit and len(letters := regex.findall(r"\X", text)) > limit:
        head, tail = letters[: limit * 2 // 3], letters[-max(1, limit // 3 - 3) :]
        text = f"{''.join(head).rstrip(' ')} … {''.join(tail).lstrip(' ')}"
    if is_blank(text):
        return marks(text) or "(empty)"
    return regex.sub(r"^ +| +$|[\n\t]", lambda match: marks(match[0]), printable(text))


def number(value: float, scale: float | None = None, *, signed: bool = True) -> str:
    """A raw score. Scores that share a `scale`, the largest of their sizes, share a format."""
    if value == 0:
        return "0"
    sign = "+" if signed else "-"
    size = abs(value) if scale is None else scale
    if not 1e-3 <= size < 1e6:
        return f"{value:{sign}.2e}"
    return f"{value:{sign}.{max(3, 2 - math.floor(math.log10(size)))}f}"


def probability(value: float) -> str:
    """A percentage that never rounds to 0% or 100%."""
    percent = 100 * value
    if value <= 0 or value >= 1:
        return f"{percent:.0f}%"
    if percent > 99.99:
        return ">99.99%"
    if percent >= 99.9:
        return f"{percent:.2f}%"
    return f"{percent:#.3g}%" if percent >= 1e-3 else f"{percent:.1e}%"


def ratio(margin: float) -> str:
    """How many times as likely the winner is: exp(|margin|), which may not fit a float."""
    size = abs(margin)
    if size < math.log(10):
        return f"{math.exp(size):.2f}"
    if size < math.log(1e6):
        return f"{float(f'{math.exp(size):.3g}'):,g}"
    exponent, rest = divmod(size / math.log(10), 1)
    digits, _, carry = f"{10**rest:.1e}".partition("e")
    return f"{digits}e+{int(exponent) + int(carry):02d}"


def counted(count: int, noun: str) -> str:
    """`count` with its noun, such as "1 word" or "1,200 passes"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
