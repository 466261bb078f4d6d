"""DataFrames: one row for each score, with the same columns for every kind of attribution."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rather.core.errors import require
from rather.core.explanation import Explanation, Stack
from rather.core.foil_matrix import FoilMatrix
from rather.render.displays import frame

if TYPE_CHECKING:
    from pandas import DataFrame


def _rows(result: Explanation | FoilMatrix, foils: Any, margins: Any) -> "DataFrame":
    units = result.units

    def each_foil(values: list[Any], dtype: type) -> Any:
        return np.tile(np.array(values, dtype), len(foils))

    table: DataFrame = require("pandas", "pandas").DataFrame(
        {
            "text": each_foil([unit.text for unit in units], object),
            "score": result.scores.flatten(),
            "segment": each_foil([unit.segment for unit in units], int),
            "start": each_foil([unit.start for unit in units], int),
            "end": each_foil([unit.end for unit in units], int),
            "fact": result.fact,
            "foil": np.repeat(np.array(foils, object), len(units)),
            "margin": np.repeat(margins, len(units)),
            "method": result.settings.method,
            "contrastive": result.settings.contrastive,
        }
    )
    if result.standard_errors is not None:
        table["standard_error"] = result.standard_errors.flatten()
    return table


@frame.register(Explanation)
def _explanation(result: Explanation) -> "DataFrame":
    return _rows(result, [result.foil], [result.margin])


@frame.register(FoilMatrix)
def _matrix(result: FoilMatrix) -> "DataFrame":
    return _rows(result, result.foils, result.margins)


@frame.register(Stack)
def _stack(result: Stack) -> "DataFrame":
    parts = [
        _explanation(each).assign(explanation=position)
        for position, each in enumerate(result.explanations)
    ]
    table: DataFrame = require("pandas", "pandas").concat(parts, ignore_index=True)
    return table
