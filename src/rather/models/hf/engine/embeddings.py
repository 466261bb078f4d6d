"""Edits and derivatives at the output of the word-embedding modules.

The model still gets `input_ids`. Passing `inputs_embeds` instead would skip Marian's scaling, shift
RoBERTa's positions, and break the pooling of GPT-2, Llama, BART and T5 classifiers.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from rather.core.errors import RatherError
from rather.models.hf.engine.batches import Cells, blank, field
from rather.models.hf.engine.borrowing import after
from rather.models.hf.engine.limits import virtual_tokens


class Nudges:
    """A zero vector added to each input token of each owner, wherever that token stands.

    The gradient of a nudge is therefore its token's, summed over rows and stacks. A token with
    vectors in several tables has a nudge in each, and these are read end to end.
    """

    def __init__(self, owners: int, tokens: int) -> None:
        self._shape = (owners, tokens + 1)  # the last column takes the positions with origin -1
        self._vectors: dict[int, Tensor] = {}
        self._directions: dict[int, Tensor] = {}

    def add(self, table: int, grid: Cells, embedded: Tensor, direction: Tensor) -> Tensor:
        if table not in self._vectors:
            zeros = embedded.new_zeros(*self._shape, embedded.shape[-1]).float()
            self._directions[table], self._vectors[table] = zeros, zeros.clone().requires_grad_()
        vectors = self._vectors[table]
        place = tuple(field(grid, name).to(vectors.device) for name in ("owner", "origin"))
        self._directions[table][place] = direction.to(vectors)
        return embedded + vectors[place].to(embedded)

    def directions(self) -> Tensor:
        """embedding − baseline, as [owner, token, d]."""
        return _end_to_end(list(self._directions.values()))

    def gradient(self, output: Tensor, again: bool = False) -> Tensor:
        """[owner, token, d]. Owners share no rows, so one pass over their sum serves them all."""
        vectors = list(self._vectors.values())
        return _end_to_end(torch.autograd.grad(output.sum(), vectors, retain_graph=again))


def _end_to_end(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([part[:, :-1].to(parts[0].device) for part in parts], dim=-1)


def word_embeddings(model: Any) -> list[nn.Module]:
    """In BART and T5 each stack has its own module, and `get_input_embeddings()` never runs."""
    if not model.config.is_encoder_decoder:
        alone = getattr(getattr(model, "encoder", None), "embed_tokens", None)  # as T5's encoder
        return [alone or model.get_input_embeddings()]
    modules = dict(model.named_modules(remove_duplicate=False))
    tables = [m for name, m in modules.items() if re.search(r"coder\.(.*\.)?embed_tokens$", name)]
    stacks = [m for name, m in modules.items() if name.endswith(("encoder", "decoder"))]
    tables = tables or [stack.get_input_embeddings() for stack in stacks[:2]]
    # Prompt tuning embeds the source itself, through the shared module.
    shared = [model.get_input_embeddings()] if virtual_tokens(model) else []
    return list(dict.fromkeys([*shared, *tables]))


def per_layer_embeddings(model: Any) -> list[nn.Module]:
    """Gemma 3n and 4 look each token up a second time, and hand a part of that to every layer."""
    return [m for name, m in model.named_modules() if name.endswith("embed_tokens_per_layer")]


@contextmanager
def editing(model: nn.Module, streams: Sequence[Cells], nudges: Nudges | None) -> Iterator[None]:
    """Apply `streams` to the embeddings of one forward pass, or fail rather than miss them."""
    if not nudges and all(
        (grid["scale"] == 1).all() and not grid["moving"].any() for grid in streams
    ):
        yield
        return
    tables = [word_embeddings(model), *([module] for module in per_layer_embeddings(model))]
    waiting = [list(streams) for _ in tables]

    def hook(table: int, module: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not waiting[table] or (grid := _matched(waiting[table].pop(0), args[0])) is None:
            raise unreachable(model)
        embedded, direction = _edited(module, output.detach(), grid)
        return nudges.add(table, grid, embedded, direction) if nudges else embedded

    with ExitStack() as undo:
        for table, modules in enumerate(tables):
            for module in modules:
                after(undo, module, partial(hook, table))
        yield
    if any(waiting):
        raise unreachable(model)


def _matched(grid: Cells, ids: Tensor) -> Cells | None:
    """`grid` in the shape of the ids that the model embeds, or None if it has rearranged them."""
    if ids.ndim != 2 or len(ids) != len(grid) or ids.shape[1] < grid.shape[1]:
        return None
    if ids.shape == grid.shape and len(ids) != ids.shape[1]:
        return grid
    # Longformer pads on the right, which is fine. XLNet transposes, which a square shape hides.
    grid = np.concatenate([grid, blank((len(grid), ids.shape[1] - grid.shape[1]), 0)], axis=1)
    traced = grid["origin"] >= 0
    return grid if np.array_equal(ids.cpu().numpy()[traced], grid["id"][traced]) else None


def _edited(module: nn.Module, embedded: Tensor, grid: Cells) -> tuple[Tensor, Tensor]:
    """The edited embeddings, and embedding − baseline."""

    def column(name: str) -> Tensor:
        return field(grid, name).to(embedded.device)[..., None]

    direction = embedded
    if np.any(grid["baseline"] >= 0):
        ids = column("baseline")
        # Calling `forward` skips the hooks, this one included.
        direction = embedded - module.forward(ids[..., 0].clamp(min=0)).detach() * (ids >= 0)
    embedded = embedded - (1 - column("scale").to(embedded)) * direction
    if grid["moving"].any():
        embedded = forward_ad.make_dual(embedded, direction * column("moving"))
    return embedded, direction


def unreachable(model: nn.Module) -> RatherError:
    return RatherError(
        f"Cannot edit the word embeddings of {type(model).__name__}. "
        "Use `method='erasure'` with `erase='mask'` or `erase='delete'`."
    )
