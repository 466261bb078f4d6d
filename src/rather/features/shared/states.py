"""A classifier's last hidden states and the layer that reads them, as plain arrays."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np

from rather.core.errors import RatherError
from rather.core.formats import PathLike
from rather.core.question import Input, Question
from rather.core.settings import Reading
from rather.features.shared.inputs import classifier, one_input_options
from rather.features.shared.jobs import ModelSource
from rather.features.shared.state_cache import cached_states, default_folder
from rather.latent.head import Floats, Head
from rather.models.abilities import LastLayer
from rather.models.hf.identity import identity
from rather.models.labels import LabelBackend
from rather.models.text.encoding import Encoded


def hidden_states(
    model: ModelSource,
    inputs: Iterable[Input],
    *,
    cache: bool | PathLike = True,
    **options: Unpack[Reading],
) -> tuple[Floats, Head]:
    """h [input, d], and the last linear layer. Together they are checked to give the logits.

    Args:
        model: A model, its name or folder, or a function that loads it.
        inputs: Texts, or tuples of two texts.
        cache: Where hidden states are kept: a folder, True for the usual one, or False.
        options: Those of `rather.Options` that say how an input is read.
    """
    settings = one_input_options(options)
    listed = () if isinstance(inputs, str) or not isinstance(inputs, Iterable) else inputs
    if not (questions := [Question.of(each, **settings) for each in listed]):
        raise RatherError("hidden_states takes a list of one or more inputs.")
    backend = classifier(model, "hidden_states")
    return last_states(backend, list(map(backend.encode, questions)), cache)


def last_states(
    backend: LabelBackend,
    inputs: Sequence[Encoded],
    cache: bool | PathLike,
    layer: LastLayer | None = None,
) -> tuple[Floats, Head]:
    """`cache` is a folder, or True for the usual one."""
    layer = layer or backend.last_layer(inputs[0])
    folder = default_folder() if cache is True else cache or None
    # A model that is known only by its answers has no weights to file its states under.
    model, answers = identity(backend, [inputs[0].question.input]) if folder else ("", [])
    slack = 1e-3 if backend.info.dtype in ("float32", "float64") else 0.05
    states = cached_states(layer, inputs, model, None if answers else folder, slack)
    return states.astype(np.float64), Head(
        layer.weight, layer.bias, backend.labels, backend.multi_label
    )
