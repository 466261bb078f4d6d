"""A data set's rows as a model reads them, with an account of every row that was left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rather.core.errors import RatherError, unknown
from rather.core.question import Input, Question
from rather.core.settings import READING, Settings, split_options
from rather.core.tally import Skipped
from rather.features.shared.jobs import ModelSource
from rather.methods.many import isolating
from rather.model import Model, as_model
from rather.models.asking import warnings_of
from rather.models.backend import Backend, Sides
from rather.models.decision import Decision
from rather.models.labels import LabelBackend
from rather.models.text.encoding import Encoded
from rather.tables import Example, Examples, read_examples
from rather.tables.labels import Labels


def reading_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Keywords for reading an input, and keywords for reading a file."""
    asking, others = split_options(options)
    for name in Settings.of(asking).changed(asking.keys() - READING):
        raise RatherError(f"`{name}` is an option of explain alone. Leave it out.")
    return split_options(asking, READING)[0], others


def one_input_options(options: Mapping[str, Any]) -> dict[str, Any]:
    asking, others = reading_options(options)
    for name in (name for name, value in others.items() if (name, value) != ("header", True)):
        raise unknown("option without a data file:", name, READING)
    return asking


def opened(data: Any, reading: Mapping[str, Any]) -> Examples:
    return data if isinstance(data, Examples) else read_examples(data, **reading)


def classifier(model: ModelSource, what: str) -> LabelBackend:
    if not isinstance(backend := backend_of(model), LabelBackend):
        raise RatherError(
            f"{what} needs a classifier, and this is a {backend.info.task} model. "
            "Make it one with `as_classifier` and `labels`."
        )
    return backend


def backend_of(model: ModelSource) -> Backend:
    return as_model(model).backend


def top_labels(
    model: Model, inputs: Sequence[Input], options: Mapping[str, Any]
) -> list[str | RatherError]:
    """Each input's predicted label, or why it has none. `options` may be all of explain's."""
    reading, _ = split_options(options, model.backend.reads)
    return isolating(lambda some: model.predict(some, **reading).predicted, inputs)


class Inputs:
    """`examples` are the rows that the model can read, and `encoded` how it reads each."""

    def __init__(
        self,
        backend: LabelBackend,
        source: Examples,
        options: Mapping[str, Any],
        labels: Labels | None = None,
    ) -> None:
        self.labels, self.source, self._label_names = backend.labels, source, labels
        self._backend, self._skipped = backend, Skipped(source.table.name)
        self.examples: list[Example] = []
        self.encoded: list[Encoded] = []
        for example in source:
            try:
                if example.problem:
                    raise RatherError(example.problem)
                question = Question.of(example.input, prefix=example.prefix, **options)
                self.encoded.append(backend.encode(question))
                self.examples.append(example)
            except RatherError as error:
                self._skipped.add(error, example.line)
        self._skipped.warnings(len(self.examples))

    def keep(self, problems: Sequence[object]) -> None:
        """Leave out each row whose problem is not None."""
        for example, problem in zip(self.examples, problems, strict=True):
            if problem is not None:
                self._skipped.add(problem, example.line)
        kept = [n for n, problem in enumerate(problems) if problem is None]
        self.examples = [self.examples[n] for n in kept]
        self.encoded = [self.encoded[n] for n in kept]
        self._skipped.warnings(len(kept))

    @property
    def warnings(self) -> list[str]:
        skipped = self._skipped.warnings(len(self.examples))
        if self.source.roles.keys() & {"fact", "foil"}:
            skipped.append("The fact and foil columns are not used: the fact is the prediction.")
        return [*skipped, *warnings_of(self._backend, self.encoded)]

    def gold(self) -> tuple[list[int], tuple[str, ...]]:
        """Each row's gold label by its place, or −1; and the guesses made in matching them."""
        if "label" not in self.source.roles or self._backend.multi_label:
            return [-1] * len(self.examples), ()
        mapping = self.source.map_labels(self.labels, self._label_names)

        def place(label: str | None) -> int:
            try:
                return -1 if (found := mapping.index(label)) is None else found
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


def against_all(backend: LabelBackend, encoded: Encoded) -> Decision:
    """A decision whose negated scores are all outcomes' log-probabilities, plus a constant."""
    outcomes = [[n] for n in range(len(backend.labels) * (1 + backend.multi_label))]
    contrast = backend.contrast(encoded, [0], outcomes)
    return Decision(backend, encoded, Sides(contrast, "", [""] * len(outcomes), (), []))
