"""A concept's values as numbers, and the split into rows to fit on and rows to measure on."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from rather.core.drops import Floats, Integers, Mask, position
from rather.core.errors import RatherError
from rather.features.concepts import probes
from rather.features.concepts.report import Prevalence

MOST_VALUES = 50
_FEW = 30
_TRUTHS = {"true": "1", "yes": "1", "1.0": "1", "false": "0", "no": "0", "0.0": "0"}


class ConceptRows:
    """`codes` index `names`. Prevalence is taken over the rows marked in `counted`."""

    def __init__(
        self,
        values: Sequence[Any],
        states: Floats,
        fit: Sequence[bool] | None,
        random: np.random.Generator,
    ) -> None:
        self.names, self.codes = numbered(_one_each(values, "values", len(states)))
        originals = probes.copies(states)
        self.warnings: list[str] = []
        if fit is None:
            self.fitting = probes.folds(states, self.codes, 2, random) == 0
            self.held, self.counted = ~self.fitting, np.ones(len(states), bool)
        else:
            self.fitting = np.array(_one_each(fit, "fit", len(states)), bool)
            self.counted = ~self.fitting
            self.held = self.counted & ~np.isin(originals, originals[self.fitting])
            if seen := int((self.counted & ~self.held).sum()):
                self.warnings.append(
                    f"Rows that are among the fitted ones too were not measured: {seen:,}."
                )
        for side, rows in (("fit on", self.fitting), ("measure on", self.held)):
            distinct = np.flatnonzero(rows)[np.unique(originals[rows], return_index=True)[1]]
            counts = np.bincount(self.codes[distinct], minlength=len(self.names))
            rarest = f"The value {self.names[counts.argmin()]!r} has {counts.min()} different rows"
            if counts.min() < probes.FOLDS:
                raise RatherError(
                    f"{rarest} to {side}, and needs {probes.FOLDS}. Add rows, or merge rare values."
                )
            if counts.min() < _FEW:
                self.warnings.append(f"{rarest} to {side}, which is few.")

    def prevalence(
        self, labels: Sequence[str], gold: Mask, predicted: Mask
    ) -> tuple[Prevalence, ...]:
        """`gold` and `predicted` are [row, label]."""

        def counts(table: Mask) -> dict[str, int]:
            return dict(zip(labels, table.sum(0).tolist(), strict=True))

        having = (self.counted & (self.codes == n) for n in range(len(self.names)))
        return tuple(
            Prevalence(
                value=value,
                rows=int(has.sum()),
                gold=counts(gold[has]) if gold.any() else {},
                predicted=counts(predicted[has]),
            )
            for value, has in zip(self.names, having, strict=True)
        )


def numbered(values: Sequence[Any]) -> tuple[list[str], Integers]:
    """The distinct values, and each row's place among them. True and False are "yes" and "no"."""
    if any(value is None or value != value for value in values):
        raise RatherError("Some rows have no value of the concept. Leave those rows out.")
    texts = [str(value.item() if hasattr(value, "item") else value) for value in values]
    # One value has one name, however a spreadsheet has spelt it.
    keys = [_TRUTHS.get(text.casefold(), text.casefold()) for text in texts]
    names = dict(sorted(dict(zip(keys[::-1], texts[::-1], strict=True)).items()))
    if len(names) < 2:
        raise RatherError(
            f"Every row has the same value of the concept ({texts[0][:40]!r}). "
            "Use data in which it varies."
        )
    if len(names) > MOST_VALUES:
        raise RatherError(
            f"The concept has {len(names):,} values, and the limit is {MOST_VALUES}. Group them."
        )
    if names.keys() == {"1", "0"}:
        names = {"1": "yes", "0": "no"}
    return list(names.values()), np.array(list(map(list(names).index, keys)))


def gold_positions(gold: Sequence[Any] | None, labels: Sequence[str], rows: int) -> Integers:
    """Each row's label by its place, or −1. Integers are places already."""
    if gold is None:
        return np.full(rows, -1)
    given = _one_each(gold, "gold", rows)

    def place(label: Any) -> int:
        if isinstance(label, numbers.Integral) and -1 <= int(label) < len(labels):
            return int(label)
        return -1 if label is None else position(label, labels)

    return np.array([place(label.item() if hasattr(label, "item") else label) for label in given])


def _one_each(values: Any, name: str, rows: int) -> list[Any]:
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != rows:
        raise RatherError(f"There are {rows:,} states. Give `{name}` as a list with one for each.")
    return list(values)
