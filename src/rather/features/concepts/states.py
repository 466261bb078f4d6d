"""A classifier's last hidden states and the layer that reads them, kept on disk as plain arrays."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from rather.core import progress
from rather.core.drops import Floats
from rather.core.errors import RatherError, first_line
from rather.core.formats import PathLike, expanded
from rather.core.options import Reading, takes_options
from rather.core.question import Input, Question
from rather.features.concepts.head import Head
from rather.loading import ModelSource, as_model

if TYPE_CHECKING:
    from rather.model import Model
    from rather.operations import Encoded, LastLayer

VERSION = 1
# Rows are saved this often, so an interrupted run loses little.
_CHUNK = 512
# Hooks and patches are in no fingerprint, so this many stored states are computed again.
_CHECKED = 8


@takes_options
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
    """
    listed = () if isinstance(inputs, str) or not isinstance(inputs, Iterable) else inputs
    if not (questions := [Question.of(input, **options) for input in listed]):
        raise RatherError("hidden_states takes a list of one or more inputs.")
    model = as_model(model)
    return last_states(model, list(map(model.read, questions)), cache)


def last_states(
    model: "Model",
    inputs: Sequence["Encoded"],
    cache: bool | PathLike,
    layer: "LastLayer | None" = None,
) -> tuple[Floats, Head]:
    """`cache` is a folder, or True for the usual one."""
    layer = layer or model.classifier("Reading hidden states").last_layer(inputs[0])
    folder = default_folder() if cache is True else cache or None
    # A model that is known only by its answers has no weights to file its states under.
    digest, answers = model.identity([inputs[0].question.input]) if folder else ("", [])
    slack = 1e-3 if model.info.precise else 0.05
    states = cached_states(layer, inputs, digest, None if answers else folder, slack)
    return states.astype(np.float64), Head(
        layer.weight, layer.bias, model.labels, model.capabilities.multi_label
    )


def default_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("RATHER_CACHE") or Path(home, "rather"))


def cached_states(
    layer: "LastLayer",
    inputs: Sequence["Encoded"],
    model: str,
    folder: PathLike | None,
    slack: float,
) -> NDArray[np.float32]:
    """h [input, d]. `model` is the model's fingerprint; with no `folder`, nothing is kept.

    `slack` is the share of its length by which rounding may move a state.
    """
    keys = list(map(layer.key, inputs))
    width = layer.weight.shape[1]
    known: dict[bytes, bytes] = {}
    with _opened(model, folder) as store:
        for key in dict.fromkeys(keys):
            row = store.execute("SELECT state FROM states WHERE key = ?", (key,)).fetchone()
            if row and _intact(row[0], 4 * width):
                known[key] = row[0][: 4 * width]
        by_key = dict(zip(keys, inputs, strict=True))
        if not _still_given(layer, by_key, known, slack):
            known.clear()
            with store:
                store.execute("DELETE FROM states")
        missing = [item for item in by_key.items() if item[0] not in known]
        missing.sort(key=lambda item: len(item[1].tokens))
        progress.expect(len(missing))
        for start in range(0, len(missing), _CHUNK):
            chunk = dict(missing[start : start + _CHUNK])
            states = (state.astype("<f4").tobytes() for state in layer.states(chunk.values()))
            new = dict(zip(chunk, states, strict=True))
            rows = ((key, state + _checksum(state)) for key, state in new.items())
            with store:
                store.executemany("INSERT OR REPLACE INTO states VALUES (?, ?)", rows)
            known |= new
    return np.frombuffer(b"".join(map(known.__getitem__, keys)), "<f4").reshape(-1, width)


def _still_given(
    layer: "LastLayer",
    inputs: Mapping[bytes, "Encoded"],
    stored: Mapping[bytes, bytes],
    slack: float,
) -> bool:
    some = list(stored)[:: max(1, -(-len(stored) // _CHECKED))]
    progress.expect(len(some))
    for key in some:
        (state,), kept = layer.states([inputs[key]]), np.frombuffer(stored[key], "<f4")
        if np.linalg.norm(state - kept) > slack * np.linalg.norm(kept):
            return False
    return True


def _checksum(state: bytes) -> bytes:
    return zlib.crc32(state).to_bytes(4)


def _intact(stored: object, size: int) -> bool:
    if not isinstance(stored, bytes) or len(stored) < size:
        return False
    if len(stored) == size:  # version 0.1.0 added no checksum; damage mostly leaves zeros
        return bytes(64) not in stored
    return stored[size:] == _checksum(stored[:size])


@contextmanager
def _opened(model: str, folder: PathLike | None) -> Iterator[sqlite3.Connection]:
    path = None if folder is None else expanded(folder) / f"states-{VERSION}-{model}.sqlite"
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS states (key BLOB PRIMARY KEY, state BLOB)")
            yield store
    except (OSError, sqlite3.Error) as error:
        raise RatherError(
            f"Cannot use the cache {path}: {first_line(error)}. Delete it, or set `cache=False`."
        ) from error
