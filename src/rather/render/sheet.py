"""A matplotlib figure to write on from the top down, with wrapping. Lengths are in points."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import matplotlib
import regex
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Affine2D

from rather.core.errors import RatherError
from rather.core.units import UNSPACED
from rather.render.palette import LIGHT

_FIRST = "DejaVu Sans"
_EMOJI_GLUE = regex.compile(r"\ufe0f|\u200d(?=\p{Extended_Pictographic})")
WIDTH, MARGIN = 500.0, 24.0
_TALLEST = 200 * 72  # the largest page that PDF readers take
_WORDS = regex.compile(rf"\n| +|[“”]|(?=[{UNSPACED}])\X|[^ \n“”{UNSPACED}]+")
_SHAPES = matplotlib.__version_info__ >= (3, 11)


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


@dataclass(frozen=True)
class Ink:
    """Printable text in one style."""

    text: str
    colour: str = LIGHT.ink
    bold: bool = False
    fill: str | None = None
    underline: str | None = None
    struck: bool = False


class Sheet:
    """`y` is how far down the writing has come."""

    def __init__(self) -> None:
        self.y = 0.0
        self._fonts = Fonts()
        self._figure = Figure(facecolor=LIGHT.paper)
        self._figure.set_layout_engine("none")
        self._unshaped = False
        self._origin = Affine2D()
        self._transform = self._origin + self._figure.dpi_scale_trans
        self._ruler = TextToPath()
        self._widths: dict[tuple[str, bool], float] = {}

    def finish(self) -> Figure:
        """The figure, as tall as what was written."""
        if self._fonts.missing:
            said = "Characters that no installed font has are given by name or code, in brackets."
            self.write([Ink(said, LIGHT.muted)], 7)
        if self._unshaped:
            said = "Right-to-left letters are out of order. Upgrade to matplotlib 3.11 or later."
            self.write([Ink(said, LIGHT.muted)], 7)
        height = self.y + 2 * MARGIN
        self._figure.set_size_inches((WIDTH + 2 * MARGIN) / 72, height / 72)
        self._origin.scale(1, -1).translate(MARGIN, height - MARGIN).scale(1 / 72)
        return self._figure

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        patch = Rectangle((x, y), width, height, facecolor=colour, linewidth=0, zorder=1)
        patch.set_transform(self._transform)
        self._figure.add_artist(patch)

    def curve(self, points: Sequence[tuple[float, float]], colour: str) -> None:
        xs, ys = zip(*points, strict=True)
        self._figure.add_artist(Line2D(xs, ys, color=colour, transform=self._transform))

    def rule(self, x: float = 0, width: float = WIDTH, *, space: float) -> None:
        self.box(x, self.y, width, 0.75, LIGHT.rule)
        self.y += space

    def measure(self, ink: Ink, size: float) -> float:
        key = (self._fonts.drawable(ink.text), ink.bold)
        if key not in self._widths:
            # Between bars, because spaces and side bearings leave no ink to measure.
            font = self._font(100, ink.bold)
            whole, bars = (
                self._ruler.get_text_width_height_descent(text, font, ismath=False)[0]
                for text in (f"|{key[0]}|", "||")
            )
            self._widths[key] = (whole - bars) / 100
        return self._widths[key] * size

    def write(
        self,
        inks: Iterable[Ink],
        size: float = 9,
        x: float = 0,
        width: float | None = None,
        leading: float = 1.5,
        own_direction: bool = False,
        advance: bool = True,
    ) -> None:
        """Write `inks` wrapped to `width`, and if they `advance`, move below them.

        With `own_direction`, a paragraph that starts in Hebrew or Arabic runs from the right.
        """
        top, width = self.y, WIDTH - x if width is None else width
        for paragraph in self._paragraphs(inks):
            first = next(filter(None, map(_direction, paragraph)), "L")
            backwards = own_direction and first == "R"
            for line in self._wrapped(paragraph, size, width):
                left = x + width - sum(self.measure(s, size) for s in line) if backwards else x
                baseline = self.y + size * (leading / 2 + 0.35)
                self._draw(_visual_order(line, backwards, own_direction), left, baseline, size)
                self.y += size * leading
                if self.y > _TALLEST:
                    raise RatherError("This is too long for a figure. Save it as HTML instead.")
        if not advance:
            self.y = top

    def _font(self, size: float, bold: bool) -> FontProperties:
        weight = "bold" if bold else "normal"
        return FontProperties(
            family=[*self._fonts.families], style="normal", weight=weight, size=size
        )

    def _paragraphs(self, inks: Iterable[Ink]) -> list[list[Ink]]:
        paragraphs: list[list[Ink]] = [[]]
        for ink in inks:
            for word in _WORDS.findall(ink.text.replace("\t", "    ")):
                if word == "\n":
                    paragraphs.append([])
                else:
                    paragraphs[-1].append(replace(ink, text=word))
        return paragraphs

    def _wrapped(self, words: Sequence[Ink], size: float, width: float) -> Iterator[list[Ink]]:
        line: list[Ink] = []
        used = 0.0
        for group in self._unbreakable(words, size, width):
            needed = sum(self.measure(ink, size) for ink in group)
            if line and used + needed > width:
                yield line
                line, used = [], 0
                if group[0].text[0] == " ":
                    continue
            line += group
            used += needed
        yield line

    def _unbreakable(self, words: Sequence[Ink], size: float, width: float) -> Iterator[list[Ink]]:
        """What stays on one line: a word with its punctuation, unless that is wider than a line."""
        for _, run in groupby(words, lambda ink: ink.text[0] == " "):
            group = list(run)
            unspaced = any(regex.match(f"[{UNSPACED}]", ink.text) for ink in group)
            if not unspaced and sum(self.measure(ink, size) for ink in group) <= width:
                yield group
                continue
            for ink in group:
                fits = self.measure(ink, size) <= width
                for text in [ink.text] if fits else regex.findall(r"\X", ink.text):
                    yield [replace(ink, text=text)]

    def _draw(self, line: Sequence[Ink], x: float, baseline: float, size: float) -> None:
        for style, words in groupby(line, lambda ink: replace(ink, text="")):
            start = x
            # Word by word, or the widths that hinting changes would add up along the line.
            for word in words:
                if word.text[0] != " ":
                    self._text(word, x, baseline, size)
                x += self.measure(word, size)
            if style.fill:
                self.box(start, baseline - size, x - start, size * 1.35, style.fill)
            if style.underline:
                self.box(start, baseline + size * 0.25, x - start, size * 0.1, style.underline)
            if style.struck:
                self.box(start, baseline - size * 0.32, x - start, 0.75, style.colour)

    def _text(self, word: Ink, x: float, baseline: float, size: float) -> None:
        self._unshaped |= _direction(word) == "R" and not _SHAPES
        text = Text(
            x,
            baseline,
            self._fonts.drawable(word.text),
            color=word.colour,
            fontproperties=self._font(size, word.bold),
            transform=self._transform,
            parse_math=False,
            usetex=False,
        )
        self._figure.add_artist(text)


def _direction(ink: Ink) -> str | None:
    """L for left to right or R for right to left, from the first letter."""
    kinds = (unicodedata.bidirectional(character) for character in ink.text)
    return next(("L" if kind == "L" else "R" for kind in kinds if kind in ("L", "R", "AL")), None)


def _visual_order(line: Sequence[Ink], backwards: bool, prose: bool) -> list[Ink]:
    """Words from left to right. Spaces follow their neighbours where those agree.

    So do signs and numbers in `prose`. In a list they stay put, or scores would change words.
    """
    base = "R" if backwards else "L"
    directions = [_direction(ink) or (None if prose or ink.text[0] == " " else "L") for ink in line]
    resolved = []
    for index, direction in enumerate(directions):
        before = next(filter(None, reversed(directions[:index])), base)
        after = next(filter(None, directions[index + 1 :]), base)
        resolved.append(direction or (before if before == after else base))
    runs = [
        [ink for _, ink in run][:: -1 if direction == "R" else 1]
        for direction, run in groupby(zip(resolved, line, strict=True), lambda pair: pair[0])
    ]
    return [ink for run in (reversed(runs) if backwards else runs) for ink in run]
