"""A view, laid out on a sheet."""

from collections.abc import Iterable, Sequence

from matplotlib.figure import Figure

from rather.render.highlight import Entry, Run
from rather.render.palette import LIGHT
from rather.render.sheet import WIDTH, Sheet, Span
from rather.render.view import Panel, Remarks, Side, View
from rather.render.wording import Name, Note, Phrase, spoken

_GUTTER = 28


def draw(view: View) -> Figure:
    sheet = Sheet()
    sheet.write(_phrase(view.title, bold=True), 15, leading=1.35)
    if view.summary:
        sheet.write([_muted(view.summary)])
    for panel in view.panels:
        (_compact if view.compact else _full)(sheet, panel)
    if view.compact:
        _divide(sheet)
    _remarks(sheet, view.remarks)
    return sheet.finish()


def _full(sheet: Sheet, panel: Panel) -> None:
    sheet.y += 2
    _contest(sheet, panel, 10)
    sheet.y += 12
    _passages(sheet, panel)
    sheet.y += 8
    if panel.scale:
        keys = [span for side in panel.sides for span in (*_key(side), Span("     "))]
        sheet.write([*keys, _muted(f"full colour at {panel.scale}")], 8.5)
    top = bottom = sheet.y + 12
    width = (WIDTH - _GUTTER) / 2
    for column, side in enumerate(panel.sides):
        sheet.y = top
        _list(sheet, side, column * (width + _GUTTER), width)
        bottom = max(bottom, sheet.y)
    sheet.y = bottom + 6 if panel.sides else sheet.y


def _compact(sheet: Sheet, panel: Panel) -> None:
    _divide(sheet)
    sheet.write(_phrase(panel.question, bold=True), 10.5)
    _contest(sheet, panel, 8.5)
    sheet.y += 4
    _passages(sheet, panel)
    sheet.y += 4
    for side in panel.sides:
        listed = [
            span
            for each in side.entries
            for span in (Span("    "), *_entry(each), _muted(f"\xa0{each.score}"))
        ]
        sheet.write(
            [*_key(side), Span(":"), *(listed or [_muted("    nothing")])], 8.5, leading=1.7
        )
    _remarks(sheet, panel.remarks)


def _divide(sheet: Sheet) -> None:
    sheet.y += 8
    sheet.rule()
    sheet.y += 6


def _contest(sheet: Sheet, panel: Panel, size: float) -> None:
    if panel.stats:
        sheet.write(_phrase(panel.verdict, bold=panel.foil_wins), size)
        stats = [
            span
            for stat in panel.stats
            for span in (
                *_phrase((stat.name,)),
                Span(f"\xa0{stat.value}", bold=True),
                Span("     "),
            )
        ]
        sheet.write(stats[:-1], size)


def _passages(sheet: Sheet, panel: Panel) -> None:
    for passage in panel.passages:
        if passage.name:
            sheet.y += 2
            sheet.write([_muted(passage.name)], 7.5)
        sheet.write(map(_run, passage.runs), 12, leading=1.65, own_direction=True)


def _run(run: Run) -> Span:
    if run.tone is None:
        return Span(run.text, LIGHT.muted if run.cut or run.gap else LIGHT.ink, struck=run.cut)
    # An underline tells the sides apart without hue, as on a grey printout.
    line = LIGHT.accents["foil"] + f"{round(255 * min(1, 2.5 * run.strength)):02x}"
    fill = LIGHT.shade(run.tone, run.strength)
    return Span(run.text, fill=fill, underline=line if run.tone == "foil" else None)


def _key(side: Side) -> list[Span]:
    ramp = (_run(Run("\xa0\xa0", tone=side.tone, strength=each)) for each in (0.3, 0.65, 1))
    return [*ramp, Span("\xa0"), *_phrase(side.meaning)]


def _list(sheet: Sheet, side: Side, x: float, width: float) -> None:
    first, *rest = side.meaning
    sheet.write(_phrase((str(first).capitalize(), *rest), bold=True), 9, x, width)
    sheet.y += 2
    sheet.rule(x, width)
    sheet.y += 4
    bars = x + width * 0.72
    for entry in side.entries:
        top, score = sheet.y, Span(entry.score)
        left = bars - 8 - sheet.measure(score, 9)
        sheet.box(bars, top + 3.5, max(1, entry.strength * width * 0.28), 7, LIGHT.fills[side.tone])
        sheet.write([score], 9, left)
        sheet.y = top
        sheet.write(_entry(entry), 9, x, left - x - 8)
        sheet.y += 1
    if not side.entries:
        sheet.write([_muted("nothing")], 9, x, width)


def _remarks(sheet: Sheet, remarks: Remarks) -> None:
    for warning in remarks.warnings:
        top = sheet.y = sheet.y + 4
        sheet.y += 4
        sheet.write([Span("Warning  ", bold=True), Span(warning)], 8.5, 8, WIDTH - 16)
        sheet.y += 4
        sheet.box(0, top, WIDTH, sheet.y - top, LIGHT.warning)
    sheet.y += 4 * bool(remarks.notes)
    _notes(sheet, remarks.notes)
    if remarks.provenance:
        sheet.y += 6
        said = (
            f"{note.topic} {spoken(note.phrase)}".replace(" ", "\xa0")
            for note in remarks.provenance
        )
        sheet.write([_muted("  ·  ".join(said))], 7)


def _notes(sheet: Sheet, notes: Sequence[Note]) -> None:
    indent = max((sheet.measure(Span(note.topic), 8.5) for note in notes), default=0) + 12
    for note in notes:
        top = sheet.y
        sheet.write([_muted(note.topic)], 8.5)
        sheet.y = top
        sheet.write(_phrase(note.phrase), 8.5, indent)


def _entry(entry: Entry) -> list[Span]:
    return [Span(entry.text), _muted(f" ({entry.hint})" if entry.hint else "")]


def _muted(text: str) -> Span:
    return Span(text, LIGHT.muted)


def _phrase(phrase: Phrase, bold: bool = False) -> Iterable[Span]:
    for part in phrase:
        toned = part.tone if isinstance(part, Name) else None
        yield Span(str(part), LIGHT.accents[toned] if toned else LIGHT.ink, bold)
