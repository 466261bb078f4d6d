"""What is said about explanations, decided once for the terminal, the page and the figure."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from rather.core.explanation import Candidate, Explanation, Stack
from rather.core.foil_matrix import FoilMatrix
from rather.render import wording
from rather.render.formatting import counted, label, number, printable, probability
from rather.render.highlight import Entry, Passage, highlights, strongest
from rather.render.palette import Tone
from rather.render.wording import Name, Note, Phrase

Attribution: TypeAlias = Explanation | Stack | FoilMatrix
_Item = TypeVar("_Item", bound=Hashable)

MOST_FOILS = 10
# A stack that would repeat more characters than this shows excerpts.
_MOST_REPEATED = 8000
_OWN_SCALES = "Each text is coloured on its own scale."


class Stat(NamedTuple):
    name: Name
    value: str


class Side(NamedTuple):
    """One colour: its meaning, and the units that have most of it."""

    tone: Tone
    meaning: Phrase
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Remarks:
    """The small print, of one panel or of all."""

    warnings: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    provenance: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Panel:
    """One explanation. `stats` and `verdict` are empty where an earlier panel gave them."""

    question: Phrase
    stats: tuple[Stat, ...]
    verdict: Phrase
    foil_wins: bool
    passages: tuple[Passage, ...]
    # The size of a score at full colour; empty when nothing is coloured.
    scale: str
    sides: tuple[Side, ...]
    remarks: Remarks


@dataclass(frozen=True)
class View:
    """Panels, then the remarks that they share. Every string in it is printable."""

    title: Phrase
    # Under the title of a compact view, such as which foils it shows.
    summary: str
    compact: bool
    panels: tuple[Panel, ...]
    remarks: Remarks


def view_of(result: Attribution) -> View:
    if isinstance(result, FoilMatrix):
        return _matrix(result)
    return _stack(result.explanations if isinstance(result, Stack) else [result])


def warnings_of(result: object) -> list[str]:
    """Each warning that `terminal(result, warnings=False)` leaves out, once and printable."""
    if isinstance(result, Stack):
        found = [warning for each in result.explanations for warning in warnings_of(each)]
    else:
        sources = (result, getattr(result, "flip", None))
        found = [printable(text) for each in sources for text in getattr(each, "warnings", ())]
    return list(dict.fromkeys(found))


def _matrix(matrix: FoilMatrix) -> View:
    foils = counted(len(matrix), "foil")
    title = ("Why ", wording.quoted(matrix.fact, "fact"), f" rather than each of {foils}?")
    if not len(matrix):
        return View(title, "", True, (), Remarks(tuple(warnings_of(matrix))))
    winners = int((matrix.margins < 0).sum())
    summary = {0: "No foil beats the fact.", 1: "1 foil beats the fact."}.get(
        winners, f"{winners:,} foils beat the fact."
    )
    rows: Sequence[int] = range(len(matrix))
    if len(matrix) > MOST_FOILS:
        rows = np.argsort(matrix.margins, kind="stable")[:MOST_FOILS].tolist()
        summary += f" These are the {MOST_FOILS} strongest foils; to_frame() and the JSON have all."
    view = _stack([matrix[row] for row in rows])
    return replace(view, title=title, summary=f"{summary} {_OWN_SCALES}") if view.compact else view


def _stack(explanations: Sequence[Explanation]) -> View:
    first, compact = explanations[0], len(explanations) > 1
    alike = all(_subject(each) == _subject(first) for each in explanations)
    size = sum(len(segment.text) for segment in first.segments) * len(explanations)
    excerpts = compact and alike and size > _MOST_REPEATED

    panels, contests = [], set()
    for each in explanations:
        panel = _panel(each, explanations if alike else [each], compact, excerpts)
        contest = (_subject(each), each.foil, *(stat.value for stat in panel.stats))
        panels.append(replace(panel, stats=(), verdict=()) if contest in contests else panel)
        contests.add(contest)

    warnings, own_warnings = _shared([panel.remarks.warnings for panel in panels])
    notes, own_notes = _shared([panel.remarks.notes for panel in panels])
    provenance, own_provenance = _shared([panel.remarks.provenance for panel in panels])
    own = map(Remarks, own_warnings, own_notes, own_provenance)
    title = panels[0].question
    if compact:
        about = (" of ", wording.quoted(first.fact, "fact")) if alike else ()
        title = (counted(len(panels), "explanation"), *about)
    return View(
        title,
        _OWN_SCALES if compact else "",
        compact,
        tuple(replace(panel, remarks=remarks) for panel, remarks in zip(panels, own, strict=True)),
        Remarks(warnings, notes, provenance),
    )


def _subject(explanation: Explanation) -> Hashable:
    return explanation.segments, explanation.prompt, explanation.model, explanation.fact


def _shared(
    lists: Sequence[tuple[_Item, ...]],
) -> tuple[tuple[_Item, ...], list[tuple[_Item, ...]]]:
    """The items that every list has, and what is left of each list."""
    common = set(lists[0]).intersection(*lists)
    rest = [tuple(item for item in items if item not in common) for items in lists]
    return tuple(item for item in lists[0] if item in common), rest


def _panel(
    explanation: Explanation, siblings: Sequence[Explanation], compact: bool, excerpts: bool
) -> Panel:
    text = highlights(explanation, excerpts=excerpts)
    notes = [*wording.notes(explanation), *wording.other_foils(_unasked(siblings))]
    if text.overlap:
        said = "The smallest units are coloured. The longer ones compete in the lists."
        notes.append(Note("Overlap", (said,)))
    if excerpts:
        said = "The text is long, so only the parts around its strongest units are shown."
        notes.append(Note("Excerpts", (said,)))
    fact = Name(label(explanation.fact), "fact")
    foil = Name(label(explanation.foil), wording.foil_tone(explanation))
    sides = (
        Side(tone, meaning, strongest(explanation, tone, 3 if compact else 5))
        for tone, meaning in wording.sides(explanation).items()
    )
    return Panel(
        question=wording.question(explanation),
        stats=(
            Stat(fact, probability(explanation.fact_probability)),
            Stat(foil, probability(explanation.foil_probability)),
            Stat(Name("margin"), number(explanation.margin)),
        ),
        verdict=wording.verdict(explanation),
        foil_wins=explanation.margin < 0,
        passages=text.passages,
        scale=number(text.scale, signed=False) if text.scale else "",
        sides=tuple(sides) if explanation.scores.any() else (),
        remarks=Remarks(
            tuple(warnings_of(explanation)), tuple(notes), tuple(wording.provenance(explanation))
        ),
    )


def _unasked(explanations: Sequence[Explanation]) -> list[Candidate]:
    """The likeliest foils that none of `explanations` has already."""
    asked = {each.foil for each in explanations}
    offered = {other.text: other for each in explanations for other in each.alternatives}
    left = [other for other in offered.values() if other.text not in asked]
    return sorted(left, key=lambda other: -other.probability)
