"""A matplotlib figure to write on from the top down, with wrapping. Lengths are in points."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import regex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.textpath import TextToPath
from matplotlib.transforms import Affine2D

from rather.core.errors import RatherError
from rather.core.units import UNSPACED
from rather.render.fonts import Fonts
from rather.render.palette import LIGHT

WIDTH, MARGIN = 500.0, 24.0
_TALLEST = 200 * 72  # the largest page that PDF readers take
_WORDS = regex.compile(rf"\n| +|(?=[{UNSPACED}])\X|[^ \n{UNSPACED}]+")


@dataclass(frozen=True)
class Span:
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
        self.fonts = Fonts()
        self._figure = Figure(facecolor=LIGHT.paper, layout="none")
        self._origin = Affine2D()
        self._transform = self._origin + self._figure.dpi_scale_trans
        self._ruler = TextToPath()
        self._widths: dict[tuple[str, bool], float] = {}

    def finish(self) -> Figure:
        """The figure, as tall as what was written."""
        height = self.y + 2 * MARGIN
        self._figure.set_size_inches((WIDTH + 2 * MARGIN) / 72, height / 72)
        self._origin.scale(1, -1).translate(MARGIN, height - MARGIN).scale(1 / 72)
        return self._figure

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        patch = Rectangle((x, y), width, height, facecolor=colour, linewidth=0, zorder=1)
        patch.set_transform(self._transform)
        self._figure.add_artist(patch)

    def rule(self, x: float = 0, width: float = WIDTH) -> None:
        self.box(x, self.y, width, 0.6, LIGHT.rule)

    def measure(self, span: Span, size: float) -> float:
        key = (self.fonts.drawable(span.text), span.bold)
        if key not in self._widths:
            # Between bars, because spaces and side bearings leave no ink to measure.
            font = self._font(100, span.bold)
            whole, bars = (
                self._ruler.get_text_width_height_descent(text, font, ismath=False)[0]
                for text in (f"|{key[0]}|", "||")
            )
            self._widths[key] = (whole - bars) / 100
        return self._widths[key] * size

    def write(
        self,
        spans: Iterable[Span],
        size: float = 9,
        x: float = 0,
        width: float | None = None,
        leading: float = 1.5,
        own_direction: bool = False,
    ) -> None:
        """Write `spans` wrapped to `width`, and move below them.

        With `own_direction`, a paragraph that starts in Hebrew or Arabic runs from the right.
        """
        width = WIDTH - x if width is None else width
        for paragraph in self._paragraphs(spans):
            first = next(filter(None, map(_direction, paragraph)), "L")
            backwards = own_direction and first == "R"
            for line in self._wrapped(paragraph, size, width):
                left = x + width - sum(self.measure(s, size) for s in line) if backwards else x
                for span in _merged(_visual_order(line, backwards)):
                    left += self._draw(span, left, self.y + size * (leading / 2 + 0.35), size)
                self.y += size * leading
                if self.y > _TALLEST:
                    raise RatherError("This is too long for a figure. Save it as HTML instead.")

    def _font(self, size: float, bold: bool) -> FontProperties:
        weight = "bold" if bold else "normal"
        return FontProperties([*self.fonts.families], "normal", "normal", weight, "normal", size)

    def _paragraphs(self, spans: Iterable[Span]) -> list[list[Span]]:
        paragraphs: list[list[Span]] = [[]]
        for span in spans:
            for word in _WORDS.findall(span.text.replace("\t", "    ")):
                if word == "\n":
                    paragraphs.append([])
                else:
                    paragraphs[-1].append(replace(span, text=word))
        return paragraphs

    def _wrapped(self, words: Sequence[Span], size: float, width: float) -> Iterator[list[Span]]:
        line: list[Span] = []
        used = 0.0
        for group in self._unbreakable(words, size, width):
            needed = sum(self.measure(span, size) for span in group)
            if line and used + needed > width:
                yield line
                line, used = [], 0
                if group[0].text[0] == " ":
                    continue
            line += group
            used += needed
        yield line

    def _unbreakable(
        self, words: Sequence[Span], size: float, width: float
    ) -> Iterator[list[Span]]:
        """What stays on one line: a word with its punctuation, unless that is wider than a line."""
        for _, run in groupby(words, lambda span: span.text[0] == " "):
            group = list(run)
            unspaced = any(regex.match(f"[{UNSPACED}]", span.text) for span in group)
            if not unspaced and sum(self.measure(span, size) for span in group) <= width:
                yield group
                continue
            for span in group:
                fits = self.measure(span, size) <= width
                for text in [span.text] if fits else regex.findall(r"\X", span.text):
                    yield [replace(span, text=text)]

    def _draw(self, span: Span, x: float, baseline: float, size: float) -> float:
        width = self.measure(span, size)
        if span.fill:
            self.box(x, baseline - size, width, size * 1.35, span.fill)
        if span.underline:
            self.box(x, baseline + size * 0.25, width, size * 0.1, span.underline)
        if span.struck:
            self.box(x, baseline - size * 0.32, width, 0.6, span.colour)
        if shown := self.fonts.drawable(span.text).strip(" "):
            indent = len(span.text) - len(span.text.lstrip(" "))
            text = Text(
                x + indent * self.measure(replace(span, text=" "), size),
                baseline,
                shown,
                color=span.colour,
                fontproperties=self._font(size, span.bold),
                transform=self._transform,
                parse_math=False,
                usetex=False,
            )
            self._figure.add_artist(text)
        return width


def _direction(span: Span) -> str | None:
    """L for left to right or R for right to left, from the first letter."""
    kinds = (unicodedata.bidirectional(character) for character in span.text)
    return next(("L" if kind == "L" else "R" for kind in kinds if kind in ("L", "R", "AL")), None)


def _visual_order(line: Sequence[Span], backwards: bool) -> list[Span]:
    """Words from left to right. Spaces and signs follow their neighbours where those agree."""
    base = "R" if backwards else "L"
    own = [_direction(span) for span in line]
    resolved = []
    for index, direction in enumerate(own):
        before = next(filter(None, reversed(own[:index])), base)
        after = next(filter(None, own[index + 1 :]), base)
        resolved.append(direction or (before if before == after else base))
    runs = [
        [span for _, span in run][:: -1 if direction == "R" else 1]
        for direction, run in groupby(zip(resolved, line, strict=True), lambda pair: pair[0])
    ]
    return [span for run in (reversed(runs) if backwards else runs) for span in run]


def _merged(line: Sequence[Span]) -> Iterator[Span]:
    """Neighbours of one style as one span, apart from words that matplotlib would reorder."""
    for (style, backwards), run in groupby(
        line, lambda span: (replace(span, text=""), _direction(span) == "R")
    ):
        spans = list(run)
        yield from spans if backwards else [replace(style, text="".join(s.text for s in spans))]
