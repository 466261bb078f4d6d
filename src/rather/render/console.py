"""The terminal view. Users' strings go in as `Text`, which rich never reads as markup."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.constrain import Constrain
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from rather.core.explanation import Explanation
from rather.render.displays import terminal
from rather.render.highlight import Entry, Passage, highlights
from rather.render.palette import LIGHT, TERMINAL, Tone
from rather.render.view import Attribution, Panel, Side, View, view_of
from rather.render.wording import Name, Note, Phrase

_WIDEST, _NARROW = 100, 50
_BAR = 10
# On a dark terminal the palest shade would stand out, so units this weak get none.
_FAINTEST = 0.04
# More scores than this would bury the text that they are written into.
_MOST_WRITTEN = 60
_SOME_WRITTEN = "only the strongest scores are written in the text"


def has_shades(console: Console) -> bool:
    """Whether `console` can show a score as a shade. Sixteen colours are too few."""
    return console.color_system in ("256", "truecolor") and not console.no_color


def coloured_text(explanation: Explanation, *, shades: bool = True) -> Text:
    """The coloured text alone. Without `shades`, each score is written after its unit."""
    passages = highlights(explanation).passages
    return Text("\n").join(
        Text.assemble((f"{passage.name}: " if passage.name else "", "dim"), text)
        for passage, text in zip(passages, _texts(passages, shades), strict=True)
    )


@terminal.register
def _attribution(result: Attribution, *, warnings: bool = True) -> RenderableType:
    return _Printed(view_of(result), warnings)


@dataclass(frozen=True)
class _Printed:
    """A view that waits for its console, to learn the width and the colours."""

    view: View
    warnings: bool

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width, _WIDEST)
        blocks = [block for block in self._blocks(has_shades(console), width) if block]
        spaced = [line for block in blocks for line in (Text(), *block)][1:]
        yield Constrain(Group(*spaced), width)

    def _blocks(self, shades: bool, width: int) -> Iterator[list[RenderableType]]:
        view = self.view
        title = _phrase(view.title, "bold")
        if view.compact:
            yield [title, Text(view.summary, "dim")] if view.summary else [title]
            for panel in view.panels:
                yield [_phrase(panel.question, "bold"), self._compact(panel, shades, width - 2)]
        else:
            panel = view.panels[0]
            yield [title, *_contest(panel, width)]
            yield [_indented(_passages(panel, shades, width - 2))]
            yield [_indented(_legend(panel, shades, width - 2))] if panel.scale else []
            yield [_indented([_lists(panel.sides, width - 2)])] if panel.sides else []
        yield self._warnings(view.remarks.warnings)
        yield _notes(view.remarks.notes, width)
        yield _provenance(view.remarks.provenance, width)

    def _compact(self, panel: Panel, shades: bool, width: int) -> RenderableType:
        lines = [*_contest(panel, width), *_passages(panel, shades, width)]
        for side in panel.sides:
            dot = ("■ " if shades else "", TERMINAL[side.tone])
            key = Text.assemble(dot, _phrase(side.meaning), ":")
            entries = [Text.assemble(_entry(each), f" {each.score}") for each in side.entries]
            lines.append(_flow([key, *(entries or [Text("nothing", "dim")])], width, "  "))
        if not shades and _floor(panel.passages):
            lines.append(Text(_SOME_WRITTEN, "dim"))
        lines += self._warnings(panel.remarks.warnings)
        lines += _notes(panel.remarks.notes, width)
        return _indented([*lines, *_provenance(panel.remarks.provenance, width)])

    def _warnings(self, texts: Iterable[str]) -> list[RenderableType]:
        shown = texts if self.warnings else ()
        return [Text.assemble(("Warning: ", "bold yellow"), text) for text in shown]


def _phrase(phrase: Phrase, style: str = "") -> Text:
    parts = (
        (part.text, TERMINAL[part.tone]) if isinstance(part, Name) and part.tone else str(part)
        for part in phrase
    )
    return Text.assemble(*parts, style=style)


def _flow(items: Iterable[Text], width: int, separator: str = " · ") -> Text:
    """`items` in a row that breaks between them rather than within them."""
    lines: list[Text] = []
    for item in items:
        if lines and lines[-1].cell_len + len(separator) + item.cell_len <= width:
            lines[-1].append(separator, "dim").append_text(item)
        else:
            lines.append(Text().append_text(item))
    return Text("\n").join(lines)


def _indented(lines: Iterable[RenderableType]) -> RenderableType:
    return Padding(Group(*lines), (0, 0, 0, 2), expand=False)


def _grid(columns: int, padding: tuple[int, int] = (0, 2)) -> Table:
    return Table.grid(*(Column(overflow="fold") for _ in range(columns)), padding=padding)


def _labelled(rows: Sequence[tuple[str, Text]], width: int) -> list[RenderableType]:
    """Texts beside their names, or below them where there is no room."""
    if not rows or width < _NARROW:
        return [line for name, text in rows for line in (Text(name, "dim"), text)]
    table = _grid(2)
    for name, text in rows:
        table.add_row(Text(name, "dim"), text)
    return [table]


def _contest(panel: Panel, width: int) -> list[RenderableType]:
    if not panel.stats:
        return []
    stats = (_phrase((stat.name, f" {stat.value}")) for stat in panel.stats)
    return [_phrase(panel.verdict, "bold" if panel.foil_wins else ""), _flow(stats, width)]


def _passages(panel: Panel, shades: bool, width: int) -> list[RenderableType]:
    names = [passage.name for passage in panel.passages]
    texts = _texts(panel.passages, shades)
    return _labelled(list(zip(names, texts, strict=True)), width) if any(names) else [*texts]


def _floor(passages: Sequence[Passage]) -> float:
    """The strength below which a long text's scores are not written out."""
    strengths = sorted(run.strength for passage in passages for run in passage.runs if run.score)
    return max(strengths[-_MOST_WRITTEN], 1e-9) if len(strengths) > _MOST_WRITTEN else 0


def _texts(passages: Sequence[Passage], shades: bool) -> list[Text]:
    floor = _floor(passages)
    texts = []
    for passage in passages:
        text = Text(tab_size=4)
        for run in passage.runs:
            if run.cut:
                text.append(run.text if shades else f"[cut: {run.text}]", "dim strike")
            elif shades and run.tone and run.strength >= _FAINTEST:
                text.append(run.text, _shade(run.tone, run.strength))
            elif not shades and run.score and run.strength >= floor:
                # Braces show how far back the score of several words reaches.
                text.append(f"{{{run.text}}}" if len(run.text.split()) > 1 else run.text)
                text.append(f"[{run.score}]", TERMINAL[run.tone] if run.tone else "")
            else:
                text.append(run.text, "dim" if run.gap else "")
        texts.append(text)
    return texts


def _shade(tone: Tone, strength: float) -> str:
    # Both colours are set, so the text is readable on any background.
    return f"{LIGHT.ink} on {LIGHT.shade(tone, 0.2 + 0.8 * strength)}"


def _swatch(tone: Tone, shades: bool) -> Text:
    ramp = ((" ", _shade(tone, strength)) for strength in (0.1, 0.55, 1))
    return Text.assemble(*ramp, " ") if shades else Text()


def _legend(panel: Panel, shades: bool, width: int) -> list[RenderableType]:
    signs = {"fact": "[+] ", "foil": "[-] ", "neutral": "[score] "}
    keys = [
        Text.assemble(_swatch(side.tone, shades) or signs[side.tone], _phrase(side.meaning))
        for side in panel.sides
    ]
    if shades:
        keys.append(Text(f"full colour at {panel.scale}", "dim"))
    elif _floor(panel.passages):
        keys.append(Text(_SOME_WRITTEN, "dim"))
    return [_flow(keys, width, "   ")]


def _bar(strength: float, tone: Tone) -> Text:
    return Text("■" * max(1, round(strength * _BAR)), TERMINAL[tone], no_wrap=True)


def _entry(entry: Entry) -> Text:
    return Text.assemble(entry.text, (f" ({entry.hint})" if entry.hint else "", "dim"))


def _lists(sides: Sequence[Side], width: int) -> RenderableType:
    """The top units: side by side where they fit, and without bars where nothing does."""
    lists, needed = [], 0
    for side in sides:
        heading = _phrase(side.meaning, "bold")
        heading.plain = heading.plain[0].upper() + heading.plain[1:]
        table = _grid(3 if width >= _NARROW else 2)
        table.columns[1].justify, table.columns[1].no_wrap = "right", True
        for entry in side.entries:
            cells = (_entry(entry), Text(entry.score), _bar(entry.strength, side.tone))
            table.add_row(*cells[: len(table.columns)])
        lists.append(Group(heading, table if side.entries else Text("nothing", "dim")))
        rows = (_entry(each).cell_len + cell_len(each.score) + _BAR + 4 for each in side.entries)
        needed += max([heading.cell_len, *rows]) + 4
    layout = _grid(len(lists), (0, 4)) if needed <= width else _grid(1, (1, 0))
    for row in [lists] if needed <= width else [[each] for each in lists]:
        layout.add_row(*row)
    return layout


def _notes(notes: Sequence[Note], width: int) -> list[RenderableType]:
    return _labelled([(note.topic, _phrase(note.phrase)) for note in notes], width)


def _provenance(notes: Sequence[Note], width: int) -> list[RenderableType]:
    items = [_phrase((note.topic, " ", *note.phrase), "dim") for note in notes]
    return [_flow(items, width)] if items else []
