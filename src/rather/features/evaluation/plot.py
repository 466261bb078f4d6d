"""The figure of an alignment or faithfulness report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rather.core.effects import Estimate
from rather.features.evaluation.reports import (
    PERCENTS,
    RANDOM,
    Contender,
    FaithfulnessReport,
    MethodReport,
)
from rather.render.formatting import label
from rather.render.palette import LIGHT

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vP*"
_MOST_GROUPS = 20


def plot(report: MethodReport, distances: Mapping[str, NDArray[np.bool_]]) -> Figure:
    """Each method overall; by distance, or its deletion curve; and by group."""
    groups = list(dict.fromkeys(report.groups))
    groups = groups if 1 < len(groups) <= _MOST_GROUPS else []
    heights = [max(3.2, 0.26 * len(report.contenders) + 0.8), 0.42 * len(groups) + 0.8][
        : 1 + bool(groups)
    ]
    figure = Figure(figsize=(10, sum(heights)), layout="constrained", facecolor=LIGHT.paper)
    top, *bottom = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    overall, lines = top.subplots(1, 2)
    metric = report.METRICS[0]

    for place, contender in enumerate(report.contenders):
        _dots(overall, [place], [report.mean(contender.name)], _style(report, contender))
    _rows(overall, report.names, metric, "Overall")

    for contender in report.contenders:
        style = _style(report, contender)
        if isinstance(report, FaithfulnessReport):
            _line(lines, PERCENTS, report.curve(contender.name), style)
        else:
            means = [report.mean(contender.name, rows=rows) for rows in distances.values()]
            _line(lines, range(len(means)), means, style)
    if isinstance(report, FaithfulnessReport):
        lines.axhline(0, color=LIGHT.muted, linewidth=0.8)
        lines.set(xlabel=f"% of units removed ({report.judge})", ylabel="margin")
        _tidy(lines, "Deletion curve")
    else:
        lines.set_xticks(range(len(distances)), list(distances))
        lines.set(xlabel="units from the evidence to the decision", ylabel=metric)
        _tidy(lines, "By distance")

    for panel in bottom:
        axes = panel.subplots()
        shifts = np.linspace(-0.3, 0.3, len(report.contenders))
        for shift, contender in zip(shifts, report.contenders, strict=True):
            means = [report.mean(contender.name, groups=group) for group in groups]
            _dots(axes, np.arange(len(groups)) + shift, means, _style(report, contender), 4)
        for place in range(0, len(groups), 2):
            axes.axhspan(place - 0.5, place + 0.5, color=LIGHT.rule, alpha=0.35, linewidth=0)
        # The default font has few scripts, and a missing glyph would be an empty box.
        names = [
            label(g, 50).encode("latin-1", "backslashreplace").decode("latin-1") for g in groups
        ]
        _rows(axes, names, metric, "By group")
    return figure


def _style(report: MethodReport, contender: Contender) -> dict[str, Any]:
    """A colour and a marker for each method. Its plain form is hollow and dashed."""
    if contender.baseline:
        return {
            "color": LIGHT.muted,
            "marker": "x" if contender.method == RANDOM else "+",
            "ls": ":",
        }
    methods = list(dict.fromkeys(replace(c, contrastive=True) for c in report.contenders))
    index = methods.index(replace(contender, contrastive=True))
    style = {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
    return style if contender.contrastive else {**style, "mfc": LIGHT.paper, "ls": "--"}


def _spread(estimates: Sequence[Estimate | None]) -> tuple[NDArray[np.float64], ...]:
    pairs = [(e.value, 0 if e.high is None else e.high - e.value) for e in estimates if e]
    return tuple(np.array(pairs).T)


def _dots(
    axes: Axes,
    places: Any,
    estimates: Sequence[Estimate | None],
    style: dict[str, Any],
    size: float = 6,
) -> None:
    means, halves = _spread(estimates)
    axes.errorbar(means, places, xerr=halves, **{**style, "ls": "none"}, ms=size, elinewidth=1)


def _line(
    axes: Axes, places: Any, estimates: Sequence[Estimate | None], style: dict[str, Any]
) -> None:
    means, halves = _spread(estimates)
    axes.plot(places, means, **style, ms=4, linewidth=1.3)
    axes.fill_between(
        places, means - halves, means + halves, color=style["color"], alpha=0.12, lw=0
    )


def _rows(axes: Axes, names: Sequence[str], metric: str, title: str) -> None:
    axes.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=metric)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color=LIGHT.rule)
    _tidy(axes, title)


def _tidy(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontweight="bold", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
