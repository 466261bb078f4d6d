"""The display of an error report. Its page has a matrix and examples where a terminal has lists."""

from collections.abc import Iterator

from rather.features.errors import wording as said
from rather.features.errors.page import TEMPLATES, browsable
from rather.features.errors.result import ErrorReport
from rather.render import document as doc
from rather.render import register
from rather.render.formatting import counted, label
from rather.render.pages import template

_CONFUSIONS, _FINDINGS, _PROBLEMS, _SUSPECTS, _LABELS = 6, 6, 3, 5, 6
_SIDES = "predicted", "rather than gold"


def _document(report: ErrorReport) -> doc.Document:
    blocks: list[doc.Block] = [
        doc.Paragraph(said.rows(report), "muted"),
        doc.Warnings(report.warnings),
        doc.Interactive(lambda: browsable(report), [*_overview(report), *_mistakes(report)]),
        doc.Provenance(said.provenance(report)),
    ]
    return doc.Document(said.title(report), blocks, template("errors.js", TEMPLATES))


def _overview(report: ErrorReport) -> Iterator[doc.Paragraph]:
    for problem in report.problems[:_PROBLEMS]:
        yield doc.Paragraph(f"  line {problem.line}: {problem.reason}", "muted")
    if (more := report.bad + report.unexplained - _PROBLEMS) > 0:
        yield doc.Paragraph(f"  and {more:,} more", "muted")
    accuracy, interval = said.share(report.accuracy, 1), said.shares(report.accuracy_interval, 1)
    rest = f" (95% interval {interval}); {counted(report.mistakes, 'mistake')}."
    yield doc.Paragraph(("Accuracy ", doc.Words(accuracy, "strong"), rest))
    if read := [use for use in report.mapping if use.value.casefold() != use.label.casefold()]:
        pairs = ", ".join(f"{label(use.value)} → {label(use.label)}" for use in read[:_LABELS])
        others = f" and {len(read) - _LABELS:,} more" if len(read) > _LABELS else ""
        yield doc.Paragraph(f"Labels were read as {pairs}{others}.")


def _mistakes(report: ErrorReport) -> Iterator[doc.Block]:
    if not report.confusions:
        return
    clear = [each for each in report.slices if each.clear]
    for each in clear[:_FINDINGS]:
        lines = ", ".join(str(mistake.line) for mistake in each.examples[:3])
        yield doc.Paragraph((*said.slice_found(each), doc.Words(f" Lines {lines}…", "muted")))
    if clear[_FINDINGS:]:
        yield doc.Paragraph(
            f"The page has {counted(len(clear) - _FINDINGS, 'more slice')}.", "muted"
        )
    elif not clear:
        yield doc.Paragraph(said.no_slices(report))
    shown, rest = report.confusions[:_CONFUSIONS], report.confusions[_CONFUSIONS:]
    rows = [(f"{each.count:,}", *_sides(each.predicted, each.gold)) for each in shown]
    mistakes = counted(sum(each.count for each in rest), "mistake")
    more = f"and {mistakes} in {counted(len(rest), 'rarer confusion')}" if rest else ""
    yield doc.Table(("mistakes", *_SIDES), rows, (1, 2), more)
    yield _findings(report)
    yield doc.Paragraph(said.flipped(report))
    lines = ", ".join(str(mistake.line) for mistake in report.suspects[:_SUSPECTS])
    where = f" Start with {'lines' if report.suspects[1:] else 'line'} {lines}." if lines else ""
    yield doc.Paragraph(f"Likely label errors (suggestions): {report.suspect_count:,}.{where}")


def _findings(report: ErrorReport) -> doc.Block:
    if not (findings := said.findings(report)):
        return doc.Paragraph(said.no_findings(report))
    rows = []
    for term, texts, predicted, gold in findings[:_FINDINGS]:
        place = said.term_place(report, term)
        named = f"“{label(term.text, 30)}”", doc.Words(f" ({place})" if place else "", "muted")
        rows.append((named, f"{term.drives:,} of {texts:,}", *_sides(predicted, gold)))
    more = f"and {len(findings) - _FINDINGS:,} more" if len(findings) > _FINDINGS else ""
    return doc.Table(("beyond chance", "drives", *_SIDES), rows, (0, 2, 3), more)


def _sides(predicted: str, gold: str | None) -> tuple[doc.Phrase, doc.Phrase]:
    foil = doc.Words("(any)", "muted") if gold is None else doc.Words(label(gold), "foil")
    return (doc.Words(label(predicted), "fact"),), (foil,)


def _columns(report: ErrorReport) -> dict[str, list[object]]:
    """One row for each confusion."""
    found = report.confusions
    columns = {n: [getattr(each, n) for each in found] for n in ("gold", "predicted", "count")}
    driven_by = [[term.text for term in each.terms if term.beyond_chance] for each in found]
    return {**columns, "driven_by": [*driven_by]}


register(ErrorReport, _document, frame=_columns)
