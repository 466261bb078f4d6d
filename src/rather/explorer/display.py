"""Replies as the page shows them. The wording and the numbers' formats are those of `render`."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from rather.citing import display as cited
from rather.citing.citation import Citation
from rather.core import units
from rather.core.effects import FoilRanking
from rather.core.explanation import Explanation, Flip
from rather.explorer.answering import Erased, Likeliest
from rather.render import document as doc
from rather.render import explanations, label, number, printable, probability, warnings_of, wording
from rather.render.document import Line, Note, TextRun, parts, spoken
from rather.render.highlight import highlights, unit_label


@functools.singledispatch
def display(reply: object) -> dict[str, Any]:
    return {}


@display.register
def _candidates(reply: Likeliest) -> dict[str, Any]:
    rows = [{"name": label(c.text), "value": probability(c.probability)} for c in reply.candidates]
    return {"candidates": rows}


@display.register
def panel(explanation: Explanation, *, excerpts: bool = False) -> dict[str, Any]:
    """Unless the text is cut to excerpts, each unit's run has the span to erase."""
    text = highlights(explanation, excerpts=excerpts)
    return {
        "question": _phrase(wording.question(explanation)),
        "verdict": _phrase(wording.verdict(explanation)),
        "stats": [
            {"name": _phrase(name)[0], "value": spoken(value)}
            for name, value in wording.stats(explanation)
        ],
        "passages": _passages(text.passages, erasable=not excerpts),
        "scale": number(text.scale, signed=False) if text.scale else "",
        "sides": [
            {"tone": tone, "meaning": _phrase(meaning), "entries": [b._asdict() for b in bars]}
            for tone, meaning, bars in explanations.top_units(explanation, 3)
        ],
        "warnings": warnings_of(explanation),
        "notes": _notes(explanations.notes(explanation, text)),
        "provenance": _notes(wording.provenance(explanation)),
    }


@display.register
def card(citation: Citation, *, excerpts: bool = False) -> dict[str, Any]:
    return {
        "question": _phrase(cited.title(citation)),
        "blocks": _blocks(cited.opening(citation)),
        "claims": [
            {"name": _phrase(name), "blocks": _blocks(blocks)}
            for name, blocks in cited.panes(citation, excerpts)
        ],
        "notes": _notes(cited.notes(citation)),
    }


def _blocks(blocks: Iterable[doc.Block]) -> list[dict[str, Any]]:
    drawn: list[dict[str, Any]] = []
    for block in blocks:
        match block:
            case doc.Paragraph(text, style):
                drawn.append({"phrase": _phrase(text), "strong": style == "strong"})
            case doc.Legend(meanings, remark) if meanings:
                keys = [{"tone": tone, "meaning": _phrase(said)} for tone, said in meanings.items()]
                drawn.append({"keys": keys, "remark": remark})
            case doc.Stats(items):
                drawn.append(
                    {"phrase": _phrase(doc.joined((doc.joined(i, " ") for i in items), " · "))}
                )
            case doc.Warnings(texts):
                drawn.append({"warnings": list(map(printable, texts))})
            case doc.Table(_, rows):
                drawn.append({"rows": [list(map(_phrase, row)) for row in rows]})
            case doc.ColouredText(passages):
                drawn.append({"passages": _passages(passages, erasable=False)})
    return drawn


def _passages(passages: Iterable[doc.Passage], erasable: bool) -> list[dict[str, Any]]:
    return [
        {"name": name, "runs": [_run(run, erasable) for run in runs], "beside": beside}
        for name, runs, beside in passages
    ]


@display.register
def _erased(reply: Erased) -> dict[str, Any]:
    return {
        "margins_after": list(map(number, reply.margins_after)),
        "words": list(map(unit_label, reply.units)),
        "warnings": warnings_of(reply),
    }


@display.register
def _flip(flip: Flip) -> dict[str, Any]:
    return {"said": printable(str(flip))}


@display.register
def _ranking(ranking: FoilRanking) -> dict[str, Any]:
    scale = max(abs(effect.value) for effect in ranking.effects)
    shown = number if ranking.measure == "margin" else probability
    rows = [
        {
            "foil": label(effect.foil),
            "value": number(effect.value, scale),
            "share": effect.value / scale if scale else 0,
            "change": f"{shown(effect.before or 0)} → {shown(effect.after or 0)}",
        }
        for effect in ranking.effects
    ]
    fact = label(ranking.effects[0].fact)
    return {"fact": fact, "rows": rows, "warnings": warnings_of(ranking)}


def pieces(answer: str) -> Iterator[dict[str, Any]]:
    """`answer` cut at its words, each with the index that `explain_word` knows it by."""
    done = 0
    for index, (start, end) in enumerate(units.split(answer, "word")):
        if start > done:
            yield {"text": _gap(answer[done:start])}
        yield {"text": printable(answer[start:end]), "word": index}
        done = end
    if answer[done:]:
        yield {"text": _gap(answer[done:])}


def _gap(spaces: str) -> str:
    """A model can write dozens of blank lines, which would push all else off the screen."""
    return f" [{count} line breaks]\n" if (count := spaces.count("\n")) > 2 else printable(spaces)


def _run(run: TextRun, erasable: bool) -> dict[str, Any]:
    return {key: value for key, value in vars(run).items() if value and (erasable or key != "span")}


def _phrase(line: Line) -> list[Any]:
    return [part if isinstance(part, str) else asdict(part) for part in parts(line)]


def _notes(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [{"topic": topic, "phrase": _phrase(text)} for topic, text in notes]
