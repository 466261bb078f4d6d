"""A data set's rows as a classifier reads them, with an account of every row that was left out."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rather.core.errors import RatherError
from rather.core.options import DataOptions, Labels, Reading, fields_of, only
from rather.core.question import Input, Question
from rather.core.tally import Skipped
from rather.rows.pipeline import Rows
from rather.tables import Example, Examples, read_examples

if TYPE_CHECKING:
    from rather.model import Model
    from rather.operations import Encoded


def without_data(options: Mapping[str, Any]) -> dict[str, Any]:
    """How one input is read, for a call that could also take a file."""
    for name, value in only(DataOptions, options).items():
        if value != fields_of(DataOptions)[name].default:
            raise RatherError(f"`{name}` is for a file. Give `data`, or leave it out.")
    return only(Reading, options)


def opened(data: Any, options: Mapping[str, Any]) -> Examples:
    return data if isinstance(data, Examples) else read_examples(data, **only(DataOptions, options))


def reading_of(model: "Model", options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a job's options that say how this model reads an input."""
    return {name: options[name] for name in options.keys() & model.capabilities.reads}


def top_labels(
    model: "Model", inputs: Sequence[Input], options: Mapping[str, Any]
) -> Sequence[str]:
    """Each input's predicted label. `options` may be all of explain's."""
    return model.predict(inputs, **reading_of(model, options)).predicted


class ReadRow(NamedTuple):
    example: Example
    encoded: "Encoded"
    line: int


class Inputs:
    """`rows` are those that the model can read."""

    def __init__(
        self,
        model: "Model",
        source: Examples,
        options: Mapping[str, Any],
        labels: Labels | None = None,
    ) -> None:
        def read(row: Example) -> ReadRow:
            question = Question.of(row.input, prefix=row.prefix, **options)
            return ReadRow(row, model.read(question), row.line)

        self.labels, self.source, self._label_names = model.labels, source, labels
        self._model, self._skipped = model, Skipped(source.table.name)
        self.rows = list(Rows.read(source).map(read).usable(self._skipped))
        self._skipped.warnings(len(self.rows))

    @property
    def examples(self) -> list[Example]:
        return [row.example for row in self.rows]

    @property
    def encoded(self) -> list["Encoded"]:
        return [row.encoded for row in self.rows]

    def keep(self, wanted: Sequence[bool], reason: str) -> None:
        """Leave out the rows that are not `wanted`."""
        pairs = zip(self.rows, wanted, strict=True)
        rows = Rows[ReadRow]((row, row if kept else RatherError(reason)) for row, kept in pairs)
        self.rows = list(rows.usable(self._skipped))
        self._skipped.warnings(len(self.rows))

    @property
    def warnings(self) -> list[str]:
        skipped = self._skipped.warnings(len(self.examples))
        if self.source.roles.keys() & {"fact", "foil"}:
            skipped.append("The fact and foil columns are not used: the fact is the prediction.")
        return [*skipped, *self._model.warnings(self.encoded)]

    def gold(self) -> tuple[list[int], tuple[str, ...]]:
        """Each row's gold label by its place, or −1; and the guesses made in matching them."""
        if "label" not in self.source.roles or self._model.capabilities.multi_label:
            return [-1] * len(self.examples), ()
        mapping = self.source.map_labels(self.labels, self._label_names)

        def place(label: str | None) -> int:
            try:
                return -1 if (at := mapping.index(label)) is None else at
            except RatherError:
                return -1  # the mapping's notes count these

        return [place(example.label) for example in self.examples], mapping.notes

    def order_warnings(self, gold: Sequence[int], predicted: Sequence[int]) -> list[str]:
        """A warning if the file seems to number its labels otherwise than the model."""
        confusion = np.zeros((len(self.labels) + 1, len(self.labels)), int)
        np.add.at(confusion, (gold, predicted), 1)
        if not confusion[:-1].any():
            return []
        mapping = self.source.map_labels(self.labels, self._label_names)
        return list(filter(None, [mapping.order_warning(confusion[:-1])]))
