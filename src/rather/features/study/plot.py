"""The figure of a study's results."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from rather.features.study.result import StudyResults
from rather.render.palette import LIGHT

# For each panel, two fields of a condition: (field, its name, colour, marker).
_BLUE, _ORANGE = LIGHT.accents["fact"], LIGHT.accents["foil"]
_PANELS = {
    "Overall": (
        ("accuracy", "responses", LIGHT.ink, "o"),
        ("script", "sign script", LIGHT.muted, "x"),
    ),
    "The model was": (("model_right", "right", _BLUE, "o"), ("model_wrong", "wrong", _ORANGE, "s")),
    "The explanation was rated": (
        ("useful", "useful", _BLUE, "o"),
        ("not_useful", "not useful", _ORANGE, "s"),
    ),
}


def plot(results: StudyResults) -> Figure:
    names = [c.condition for c in results.conditions]
    size = 10.5, 1.5 + 0.5 * len(names)
    figure = Figure(figsize=size, layout="constrained", facecolor=LIGHT.paper)
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, (title, series) in zip(panels, _PANELS.items(), strict=True):
        for shift, (field, name, colour, marker) in zip((-0.15, 0.15), series, strict=True):
            axes.plot([], [], marker, color=colour, ms=5, label=name)
            for place, condition in enumerate(results.conditions):
                if estimate := getattr(condition, field):
                    axes.plot(estimate.value, place + shift, marker, color=colour, ms=5)
                    if estimate.low is not None:
                        axes.hlines(place + shift, estimate.low, estimate.high, colour, lw=1.2)
        for place in range(0, len(names), 2):
            axes.axhspan(place - 0.5, place + 0.5, color=LIGHT.rule, alpha=0.35, lw=0, zorder=0)
        axes.axvline(0.5, color=LIGHT.muted, lw=0.8, ls=":")
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(xlim=(-0.04, 1.04), ylim=(len(names) - 0.5, -0.5), xticks=[0, 0.25, 0.5, 0.75, 1])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_title(title, loc="left", fontweight="bold", fontsize=11, pad=24)
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=2,
            frameon=False,
            fontsize=9,
            borderpad=0,
            handlelength=0.8,
        )
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(labelsize=9)
        axes.tick_params(axis="y", length=0)
    figure.supxlabel("Accuracy in predicting the model, with 95% intervals", fontsize=10)
    return figure
