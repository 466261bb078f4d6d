"""A last linear layer as plain arrays, and the checks on the states that it reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax

from rather.core.drops import Floats
from rather.core.errors import RatherError


class Head:
    """Logits = W·h + b, with `weight` [label, d]. A single row scores the second of two labels.

    A `multi_label` head gives each label its own sigmoid. Its outcomes are the labels, followed by
    their absences.
    """

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        labels: Sequence[str] | None = None,
        multi_label: bool = False,
    ) -> None:
        self.weight = matrix(weight, "weight", "label")
        size = len(self.weight)
        self.bias = np.zeros(size) if bias is None else matrix([numbers(bias)], "bias", "label")[0]
        if len(self.bias) != size:
            raise RatherError(
                f"weight has {size} rows and bias {len(self.bias)}. Give one a label."
            )
        if size == 1 and not multi_label:
            self.weight = np.vstack([-self.weight, self.weight]) / 2
            self.bias = np.hstack([-self.bias, self.bias]) / 2
        self.multi_label = multi_label
        self.labels = tuple(map(str, range(len(self.weight)) if labels is None else labels))
        if not len(self.labels) == len(set(self.labels)) == len(self.weight):
            raise RatherError(f"The head has {len(self.weight)} labels. Give each its own name.")

    def checked(self, states: ArrayLike) -> Floats:
        table = matrix(states, "states", "input")
        if table.shape[1] != self.weight.shape[1]:
            raise RatherError(
                f"The head reads {self.weight.shape[1]} numbers, and each state has "
                f"{table.shape[1]}. Give weight as [label, d] and states as [input, d]."
            )
        return table

    def log_probabilities(self, states: Floats) -> Floats:
        """[input, outcome]."""
        logits = states @ self.weight.T + self.bias
        if self.multi_label:
            return np.hstack([log_expit(logits), log_expit(-logits)])
        return np.asarray(log_softmax(logits, axis=1))

    def directions(self, fact: int, foils: Sequence[int]) -> Floats:
        """u for each foil: the direction in which the margin grows."""
        size = len(self.labels)
        return np.array(
            [self.weight[fact] - (self.weight[foil] if foil < size else 0) for foil in foils]
        )


def numbers(values: Any) -> Any:
    """A torch tensor as NumPy can read it; anything else as it is."""
    return values.detach().cpu().double() if hasattr(values, "detach") else values


def matrix(values: ArrayLike, name: str, row: str) -> Floats:
    try:
        table = np.asarray(numbers(values), np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or not table.size or not np.isfinite(table).all():
        raise RatherError(f"{name} must hold finite numbers, with one row for each {row}.")
    return table
