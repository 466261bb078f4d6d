"""The figure of an explanation, a stack or a foil matrix."""

from typing import TYPE_CHECKING

from rather.core.errors import RatherError, require
from rather.core.explanation import Explanation, Stack
from rather.core.foil_matrix import FoilMatrix
from rather.render.displays import figure
from rather.render.view import Attribution, view_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CHARACTERS = 30_000


@figure.register(Explanation)
@figure.register(Stack)
@figure.register(FoilMatrix)
def _attribution(result: Attribution) -> "Figure":
    view = view_of(result)
    passages = (passage for panel in view.panels for passage in panel.passages)
    if (size := sum(len(run.text) for each in passages for run in each.runs)) > MOST_CHARACTERS:
        raise RatherError(
            f"The text has {size:,} characters and a figure takes {MOST_CHARACTERS:,}. "
            "Save it as HTML instead."
        )
    require("matplotlib", "plot")
    # Late, because matplotlib is optional and slow to import.
    from rather.render.drawing import draw

    return draw(view)
