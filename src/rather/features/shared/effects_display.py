"""What the displays of foil rankings, comparisons, concepts and staining tests share."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from rather import render
from rather.core.effects import Effect, Effects
from rather.core.errors import require
from rather.core.units import Segment
from rather.features.shared.heat_map import amount, heat_map, interval
from rather.render import document as doc
from rather.render.formatting import counted, label, printable, probability
from rather.render.palette import Tone
from rather.render.wording import model_named

_Result = TypeVar("_Result")

_HIGHEST, _LOWEST, _MOST_FACTS = 12, 4, 200
_SYMBOLS = {"pairwise-probability": "δ", "margin": "margin drop", "kl": "KL"}
_DEFINITIONS = {
    "pairwise-probability": "δ is the fall in P(fact) / (P(fact) + P(foil))",
    "margin": "The margin drop is the fall in log P(fact) − log P(foil)",
}


def effect_rows(result: Any) -> list[dict[str, Any]]:
    return [effect_row(effect) | {"measure": result.measure} for effect in result.effects]


def effect_row(effect: Effect) -> dict[str, Any]:
    return {"fact": effect.fact, "foil": effect.foil, **asdict(effect)}


def register(
    kind: type[_Result],
    document: Callable[[_Result], doc.Document],
    rows: Callable[[_Result], list[dict[str, Any]]] = effect_rows,
) -> None:
    """The figure is the document without its tables. In the frame, names nest: `shuffled.value`."""

    def figure(result: _Result) -> doc.Document:
        whole = document(result)
        return whole._replace(blocks=list(filter(_in_figure, whole.blocks)))

    def frame(result: _Result) -> Any:
        return require("pandas", "pandas").json_normalize(rows(result))

    render.register(kind, document, figure=figure, frame=frame)


def _in_figure(block: doc.Block) -> bool:
    if isinstance(block, doc.Section):
        return isinstance(block.blocks[0], doc.HeatMap | doc.Curves)
    return isinstance(block, doc.Paragraph | doc.Warnings)


def symbol(result: Effects[Any]) -> str:
    return _SYMBOLS[result.measure]


def definition(result: Effects[Any]) -> str:
    return _DEFINITIONS[result.measure]


def scale_of(result: Effects[Any]) -> float:
    return float(max((abs(effect.value) for effect in result.effects), default=0))


def effects_map(
    result: Effects[Any],
    legend: Mapping[Tone, str],
    marked: Container[tuple[str, str]] = (),
    remark: str = "",
) -> doc.Section:
    title = f"{symbol(result)} for each fact and foil"
    return heat_map(title, result.effects, legend, marked, remark)


def small_print(result: Effects[Any], notes: Mapping[str, str], **more: object) -> list[doc.Block]:
    return [
        doc.Notes(doc.noted(**notes, Data=" ".join(result.notes))),
        doc.Provenance(model_named(result.model) + doc.named(rows=f"{result.rows:,}", **more)),
    ]


def largest(result: Effects[Effect]) -> doc.Paragraph:
    if not (scale := scale_of(result)):
        return doc.Paragraph(f"Every {symbol(result)} is zero.")
    # A pair with too few rows for an interval leads only if all are like it.
    top = max(result.effects, key=lambda effect: (effect.low is not None, abs(effect.value)))
    among = ", among those with an interval," if abs(top.value) < scale else ""
    value = amount(top.value, scale, result.measure != "kl")
    pair = f"“{label(top.fact)}” against “{label(top.foil)}”"
    rows = f" over {counted(top.rows, 'row')}" if result.rows > 1 else ""
    few = " Too few rows to tell it from chance." if rows and top.low is None else ""
    said = f"The largest effect{among} is on {pair}: {symbol(result)} {value}{rows}.{few}"
    return doc.Paragraph(said)


def level(result: Effects[Effect], score: float | None) -> str:
    """A score before or after the intervention."""
    if score is None:
        return "–"
    return amount(score, 1) if result.measure == "margin" else probability(score)


def rankings(result: Effects[Effect]) -> list[doc.Section]:
    """The pairs in order; and for a page, where there are many, each fact's own."""
    shown, remark = result.effects, ""
    if len(shown) > _HIGHEST + _LOWEST:
        remark = f"The {_HIGHEST} highest and {_LOWEST} lowest of {len(shown):,}. The JSON has all."
        shown = shown[:_HIGHEST] + shown[-_LOWEST:]
    scale, signed = scale_of(result), result.measure != "kl"
    columns = {
        "fact": [label(each.fact) for each in shown],
        "foil": [label(each.foil) for each in shown],
        "rows": [f"{each.rows:,}" for each in shown],
        "before": [level(result, each.before) for each in shown],
        "after": [level(result, each.after) for each in shown],
        symbol(result): [amount(each.value, scale, signed) for each in shown],
        "95% interval": [interval(each, scale, signed) for each in shown],
    }
    if result.rows <= 1:
        del columns["rows"], columns["95% interval"]
    if not signed:
        del columns["before"], columns["after"]
    table = doc.Table(list(columns), list(zip(*columns.values(), strict=True)), (0, 1), remark)
    return [doc.Section("Ranking", [table]), *_by_fact(result)]


def _by_fact(result: Effects[Effect]) -> list[doc.Section]:
    facts: dict[str, list[Effect]] = {}
    for effect in result.effects:
        facts.setdefault(effect.fact, []).append(effect)
    if len(facts) < 2 or max(map(len, facts.values())) <= 4:
        return []
    scale, signed = scale_of(result), result.measure != "kl"

    def listed(effects: Sequence[Effect]) -> str:
        return "\n".join(f"{amount(e.value, scale, signed)} {label(e.foil)}" for e in effects)

    rows = [
        [label(fact), listed(own[:3]), listed(own[3:][::-1][:3]), f"{own[0].rows:,}"]
        for fact, own in list(facts.items())[:_MOST_FACTS]
    ]
    remark = f"The first {len(rows)} of {len(facts):,} facts." if len(rows) < len(facts) else ""
    table = doc.Table(["fact", "highest foils", "lowest foils", "rows"], rows, range(3), remark)
    return [doc.Section("For each fact", [table], in_terminal=False)]


def marked(segment: Segment, places: Sequence[tuple[int, int]], name: str) -> doc.Passage:
    cuts = [0, *(edge for place in places for edge in place), len(segment.text)]
    pieces = (printable(segment.text[cuts[n] : cuts[n + 1]]) for n in range(len(cuts) - 1))
    runs = [doc.TextRun(text, marked=n % 2 == 1) for n, text in enumerate(pieces) if text]
    return doc.Passage(label(name), runs)
