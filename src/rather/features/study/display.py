"""The displays of a study's design and of its results."""

from collections import Counter
from typing import Any

from rather.core.effects import Estimate
from rather.features.study.result import UNAIDED, Study, StudyResults
from rather.render import document as doc
from rather.render import register
from rather.render.formatting import counted, label
from rather.render.wording import model_named, skipped_rows

_MOST_PAIRS, _MOST_REASONS = 12, 5


def _script(result: Study | StudyResults) -> str:
    said = "The sign script picks the first word when the scores add up to more than zero."
    return said if result.display == "signed" else f"{said} Signs are not shown in this study."


def _provenance(result: Study | StudyResults) -> doc.Provenance:
    settings = doc.named(display=result.display, seed=result.seed)
    return doc.Provenance(model_named(result.model) + settings)


def _design(study: Study) -> doc.Document:
    accuracies = map(study.script_accuracy, range(len(study.conditions)))
    conditions = [
        [name, "–" if accuracy is None else f"{accuracy:.0%}"]
        for name, accuracy in zip(study.conditions, accuracies, strict=True)
    ]
    scripts = doc.Table(["condition", "sign script"], conditions, remark=_script(study))
    pairs = Counter(" / ".join(sorted((item.fact, item.foil))) for item in study.items)
    commonest = [[label(pair), str(count)] for pair, count in pairs.most_common(_MOST_PAIRS)]
    some = f" These are the {_MOST_PAIRS} commonest." if len(pairs) > _MOST_PAIRS else ""
    words = doc.Table(["pair", "items"], commonest, remark=f"{counted(len(pairs), 'pair')}.{some}")
    skipped = skipped_rows(study.skipped[:_MOST_REASONS])
    if others := sum(reason.rows for reason in study.skipped[_MOST_REASONS:]):
        skipped += doc.noted(Skipped=f"{counted(others, 'more row')}: the JSON has every reason.")
    blocks: list[doc.Block] = [
        doc.Paragraph(
            f"{len(study.items):,} items. In every pair each word is preferred equally often, "
            "and the model is right half the time."
        ),
        doc.Warnings(study.warnings),
        doc.Section("Conditions", [scripts]),
        doc.Section("Words", [words]),
        doc.Notes(skipped + doc.noted(Data=" ".join(study.notes))),
        _provenance(study),
    ]
    trials, people = len(study.schedules[0]), len(study.schedules)
    title = f"A study of {counted(trials, 'trial')} for each of {counted(people, 'participant')}"
    return doc.Document(title, blocks)


def _cell(estimate: Estimate | None, lead: bool = False) -> str:
    def number(value: float) -> str:
        return f"{round(100 * value):{'+' if lead else ''}d}"

    if estimate is None:
        return "–"
    value = number(estimate.value) + ("" if lead else "%")
    if estimate.low is None or estimate.high is None:
        return f"{value} ({'no interval' if lead else 'too few'})"
    return f"{value} ({number(estimate.low)} to {number(estimate.high)})"


def _count(estimate: Estimate | None) -> str:
    return f"{estimate.rows if estimate else 0:,}"


def _too_few(results: StudyResults) -> list[doc.Paragraph]:
    # Every gain is measured from the unaided condition.
    which = "explanations help" if UNAIDED in results.too_few else "these help: "
    named = "" if UNAIDED in results.too_few else ", ".join(results.too_few)
    said = f"Too few responses to tell whether {which}{named}."
    return [doc.Paragraph(said)] if results.too_few else []


def _results(results: StudyResults) -> doc.Document:
    every = results.conditions
    aided = [c for c in every if c.condition != UNAIDED]
    tables = {
        "Accuracy": doc.Table(
            ["condition", "responses", "accuracy", "sign script"],
            [[c.condition, _count(c.accuracy), _cell(c.accuracy), _cell(c.script)] for c in every],
            remark=f"Chance is 50%. {_script(results)}",
        ),
        "Gain in accuracy": doc.Table(
            ["condition", "over no explanation", "over plain"],
            [[c.condition, _cell(c.over_unaided, True), _cell(c.over_plain, True)] for c in aided],
            remark="In percentage points. Not corrected for the number of comparisons.",
        ),
        "By whether the model was right": doc.Table(
            ["condition", "model right", "model wrong"],
            [[c.condition, _cell(c.model_right), _cell(c.model_wrong)] for c in every],
            remark="Always choosing the true word would give 100% and 0%.",
        ),
        "By rated usefulness": doc.Table(
            ["condition", "rated useful", "accuracy if useful", "accuracy if not"],
            [[c.condition, *map(_cell, (c.rated_useful, c.useful, c.not_useful))] for c in aided],
            remark="Ratings are not assigned at random, so a difference here shows no cause.",
        ),
    }
    links = f"{results.links:,} made, {results.started:,} begun, {results.finished:,} finished"
    blocks: list[doc.Block] = [
        *_too_few(results),
        doc.Paragraph(f"Links: {links}."),
        doc.Paragraph(
            "Brackets hold 95% intervals, clustered by participant and by item. A figure has none "
            "if it rests on fewer than four of either, or if a difference never varies."
        ),
        doc.Warnings(results.warnings),
        doc.Picture(results),
        *(doc.Section(title, [table]) for title, table in tables.items()),
        doc.Notes(doc.noted(Data=" ".join(results.notes))),
        _provenance(results),
    ]
    title = f"Predicting the model: {counted(len(results.responses), 'response')}"
    return doc.Document(title, blocks)


def _figure(results: StudyResults) -> Any:
    # Late, because matplotlib is optional and slow to import.
    from rather.features.study.plot import plot

    return plot(results)


register(Study, _design)
register(StudyResults, _results, figure=_figure, frame=lambda r: list(map(vars, r.responses)))
