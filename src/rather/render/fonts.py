"""Fonts for a figure's text: matplotlib's own, then whichever installed ones fill its gaps."""

import functools
import unicodedata

import regex
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_FIRST = "DejaVu Sans"
_EMOJI_GLUE = regex.compile(r"\ufe0f|\u200d(?=\p{Extended_Pictographic})")


class Fonts:
    """The families that the text so far has needed, and the characters that none has."""

    def __init__(self) -> None:
        self.families = [_FIRST]
        self.missing: set[str] = set()

    def drawable(self, text: str) -> str:
        """`text` with a name or a code, as "[hugging face]", where a box would be drawn."""
        if text.isascii():
            return text
        # What joins or styles emoji means nothing between their names.
        return "".join(map(self._drawable, _EMOJI_GLUE.sub("", text)))

    def _drawable(self, character: str) -> str:
        if character.isascii() or any(_has(family, character) for family in self.families):
            return character
        if character not in self.missing:
            for family in _installed():
                if _has(family, character):
                    self.families.append(family)
                    return character
        self.missing.add(character)
        name = unicodedata.name(character, "") if unicodedata.category(character) == "So" else ""
        return f"[{name.lower() or f'U+{ord(character):04X}'}]"


@functools.cache
def _installed() -> list[str]:
    # "Last Resort" claims every character and draws a box for each.
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last" not in font.name
    }
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


@functools.cache
def _characters(family: str) -> frozenset[int]:
    try:
        properties = font_manager.FontProperties(family=[family], style="normal", weight="normal")
        font = FT2Font(font_manager.findfont(properties, fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


def _has(family: str, character: str) -> bool:
    return ord(character) in _characters(family)
