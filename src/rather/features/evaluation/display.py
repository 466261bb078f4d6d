"""The display of alignment and faithfulness reports."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rather.core.effects import Estimate
from rather.core.errors import require
from rather.features.evaluation.reports import (
    FEWEST_ROWS,
    PERCENTS,
    AlignmentReport,
    FaithfulnessReport,
    MethodReport,
)
from rather.render import document as doc
from rather.render import register
from rather.render.formatting import counted, label
from rather.render.wording import model_named, skipped_rows

MOST_GROUPS = 30
_FARTHEST = 5
_LOWER_IS_BETTER = ("probes", "sufficiency")


def _document(report: MethodReport) -> doc.Document:
    kind = "Alignment with the evidence" if isinstance(report, AlignmentReport) else "Faithfulness"
    title = f"{kind}: {counted(len(report.lines), 'row')}"
    if skipped := sum(reason.rows for reason in report.skipped):
        title += f", {skipped:,} skipped"
    settings = doc.named(unit=report.unit, judge=getattr(report, "judge", None))
    blocks: list[doc.Block] = [
        doc.Paragraph(_verdict(report)),
        doc.Warnings(report.warnings),
        doc.Picture(report),
        *_sections(report),
        doc.Notes(skipped_rows(report.skipped) + doc.noted(Data=" ".join(report.notes))),
        doc.Provenance(model_named(report.model) + settings),
    ]
    return doc.Document(title, blocks)


def by_distance(report: AlignmentReport) -> dict[str, NDArray[np.bool_]]:
    """The rows at each distance from the evidence to the decision, the farthest together."""
    capped = np.minimum(report.distances, _FARTHEST).astype(int)
    return {
        f"{step}+" if step == _FARTHEST else str(step): capped == step
        for step in np.unique(capped).tolist()
    }


def _cell(estimate: Estimate | None, sign: str = "", interval: bool = True) -> str:
    if estimate is None:
        return "–"
    half = (
        "" if estimate.high is None or not interval else f" ±{estimate.high - estimate.value:.2f}"
    )
    return f"{estimate.value:{sign}.2f}{half}"


def _size(rows: int) -> str:
    return f"{rows:,}, too few" if 0 < rows < FEWEST_ROWS else f"{rows:,}"


def _ranked(report: MethodReport) -> list[str]:
    return sorted(report.names, key=lambda name: -getattr(report.mean(name), "value", 0))


def _verdict(report: MethodReport) -> str:
    """Which method leads, and whether chance could explain that."""
    if len(report.lines) < FEWEST_ROWS:
        return f"Too few rows to prefer a method. Under {FEWEST_ROWS} rows give no intervals."
    baselines = {contender.name for contender in report.contenders if contender.baseline}
    ranked = _ranked(report)
    best, *others = (name for name in ranked if name not in baselines)
    said = [f"The highest {report.METRICS[0]} of any method: {best}."]
    for rival in (*others[:1], *(name for name in ranked if name in baselines)):
        lead = report.mean(best, less=rival)
        assert lead and lead.low is not None and lead.high is not None
        verb = "beats" if lead.low > 0 else "loses to" if lead.high < 0 else "cannot be told from"
        said.append(f"It {verb} {rival} ({_cell(lead, '+')}).")
    return " ".join(said)


def _sections(report: MethodReport) -> Iterator[doc.Section]:
    first, groups = report.METRICS[0], list(dict.fromkeys(report.groups))
    aligned = isinstance(report, AlignmentReport)
    # Contrastive beside plain: a contender's plain form follows it.
    plain = {
        contender.name: f"plain {contender.name}"
        for contender in report.contenders
        if f"plain {contender.name}" in report.names
    }
    baselines = [contender.name for contender in report.contenders if contender.baseline]
    names = [name for name in _ranked(report) if name not in (*plain.values(), *baselines)]
    names += baselines
    both = [form for name in names for form in (name, plain.get(name)) if form]

    def table(title: str, meaning: str, cells: dict[str, Callable[[str], str]]) -> doc.Section:
        rows = [[name, *(cell(name) for cell in cells.values())] for name in both]
        return doc.Section(title, [doc.Table(["method", *cells], rows, remark=meaning)])

    def metric(name: str) -> Callable[[str], str]:
        return lambda contender: _cell(report.mean(contender, name))

    def among(parts: dict[str, NDArray[np.bool_]]) -> dict[str, Callable[[str], str]]:
        def column(rows: NDArray[np.bool_]) -> Callable[[str], str]:
            return lambda contender: _cell(report.mean(contender, rows=rows))

        return {f"{name} ({_size(int(rows.sum()))})": column(rows) for name, rows in parts.items()}

    cells = {f"{m} {'↓' if m in _LOWER_IS_BETTER else '↑'}": metric(m) for m in report.METRICS}
    if plain:
        cells[f"{first} over plain"] = lambda name: (
            _cell(report.mean(name, less=plain[name]), "+") if name in plain else ""
        )
    meaning = (
        "MRR is 1 when the evidence ranks first. Probes are the units ranked above it. "
        "The dot product is its share of the scores."
        if aligned
        else "The fall in the margin without the top 10% to 50% of units, and with those alone. "
        "The flip rate is how often the foil wins without the top 20%."
    )
    weights = f" Each of the {len(groups):,} groups counts equally." if groups[1:] else ""
    yield table("Overall", f"{meaning} ± is a 95% interval.{weights}", cells)

    if isinstance(report, AlignmentReport):
        sides = {"right": report.margins > 0, "wrong": report.margins <= 0}
        yield table("MRR by whether the model was right", "Rows in brackets.", among(sides))
        meaning = "In units; 1 is next to the decision."
        yield table("MRR by distance to the evidence", meaning, among(by_distance(report)))
    if isinstance(report, FaithfulnessReport):
        rows = [[n, *(_cell(e, interval=False) for e in report.curve(n))] for n in both]
        meaning = "The mean margin without this share of the units, the top ones first."
        header = ["method", *(f"{percent}%" for percent in PERCENTS)]
        yield doc.Section("Deletion curve", [doc.Table(header, rows, remark=meaning)])

    if len(groups) > 1:

        def pair(name: str, group: str) -> str:
            forms = filter(None, (name, plain.get(name)))
            return " / ".join(_cell(report.mean(f, groups=group), interval=False) for f in forms)

        sizes = Counter(report.groups)
        rows = [
            [label(g), _size(sizes[g]), *(pair(name, g) for name in names)]
            for g in groups[:MOST_GROUPS]
        ]
        meaning = f"{'Contrastive / plain. ' if plain else ''}mean() gives each figure's interval."
        if len(groups) > MOST_GROUPS:
            meaning += f" These are the first {MOST_GROUPS} groups; to_frame() has all."
        by_group = doc.Table(["group", "rows", *names], rows, remark=meaning)
        yield doc.Section(f"{first[0].upper()}{first[1:]} by group", [by_group])


def _figure(report: MethodReport) -> Any:
    # Late, because matplotlib is optional and slow to import.
    from rather.features.evaluation.plot import plot

    return plot(report, by_distance(report) if isinstance(report, AlignmentReport) else {})


def _frame(report: MethodReport) -> Any:
    per_row = {"group": report.groups, "line": report.lines, "margin": report.margins}
    if isinstance(report, AlignmentReport):
        per_row["distance"] = report.distances.astype(int)
    pandas = require("pandas", "pandas")
    parts = [
        pandas.DataFrame({**vars(c), **per_row, **dict(zip(report.METRICS, table.T, strict=True))})
        for c, table in zip(report.contenders, report.values, strict=True)
    ]
    return pandas.concat(parts, ignore_index=True)


for _kind in (AlignmentReport, FaithfulnessReport):
    register(_kind, _document, figure=_figure, frame=_frame)
