"""The end of the network: computed only where it is read, and always in float32.

Logits are not always `head(h)`: models cap, scale and shift them. So the model's own forward pass
runs to its end, and hooks only narrow what goes into these layers.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rather.models.hf.engine import kernels
from rather.models.hf.engine.batches import Batch
from rather.models.hf.engine.borrowing import after, before, override, stand_in
from rather.models.hf.engine.probes import Slot

_FLOAT32_ROWS = 8192


def at_slots(states: Tensor, batch: Batch) -> Tensor:
    """`states[row, position]` for each slot."""
    # Counted from the right, because prompt tuning puts tokens of its own on the left.
    width = batch.streams[-1].shape[1]
    return states[batch.rows, [position - width for position in batch.positions]]


def gather(undo: ExitStack, head: nn.Module, batch: Batch, tap: Callable[[Tensor], Tensor]) -> None:
    """Give `head` one hidden state for each slot, by way of `tap`."""
    before(undo, head, lambda _, args: tap(at_slots(args[0], batch))[None])


def narrow(undo: ExitStack, head: nn.Linear, slots: Sequence[Slot] | None, fast: bool) -> None:
    """Compute `head` in float32; and only the columns that `slots` read, if that will do."""
    columns = None
    if slots and not any(slot.normalise or slot.lookup.exclusions for slot in slots):
        distinct = {id(slot.lookup.columns): slot.lookup.columns for slot in slots}
        columns = torch.from_numpy(np.unique(np.concatenate(list(distinct.values()))))

    def forward(hidden: Tensor) -> Tensor:
        layer = stand_in(head)  # offloaded weights arrive there
        weight, bias = layer.weight.detach(), None if layer.bias is None else layer.bias.detach()
        if columns is None:
            return _in_float32(hidden, weight, bias, fast)
        wanted = columns.to(weight.device)
        some = _in_float32(hidden, weight[wanted], None if bias is None else bias[wanted], fast)
        return some.new_zeros(*some.shape[:-1], len(weight)).index_copy(-1, wanted, some)

    override(undo, head, forward)


def _in_float32(hidden: Tensor, weight: Tensor, bias: Tensor | None, fast: bool) -> Tensor:
    if fast and kernels.suits(weight):
        return kernels.linear(hidden, weight, bias)
    if weight.element_size() >= 4:
        return nn.functional.linear(hidden.to(weight), weight, bias)
    # A part at a time: a float32 copy of a large vocabulary's weights takes gigabytes.
    parts = [hidden.float() @ part.float().T for part in weight.split(_FLOAT32_ROWS)]
    return torch.cat(parts, dim=-1) + (0 if bias is None else bias.float())


def last_mlp(model: Any) -> nn.Module | None:
    """The feed-forward part of a decoder's last layer, which is most of that layer's work."""
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    decoder = model.get_decoder() if hasattr(model, "get_decoder") else model
    stacks = [m for m in decoder.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
    return getattr(stacks[0][-1], "mlp", None) if stacks else None


def trim(undo: ExitStack, mlp: nn.Module, batch: Batch) -> None:
    """Run `mlp` at the slots alone. No later layer attends to the other positions."""
    places = torch.tensor(sorted(set(zip(batch.rows, batch.positions, strict=True)))).unbind(1)

    def spread(_: nn.Module, __: object, output: Tensor) -> Tensor:
        whole = output.new_zeros(*batch.streams[-1].shape, output.shape[-1])
        return whole.index_put(tuple(place.to(output.device) for place in places), output[0])

    before(undo, mlp, lambda _, args: args[0][places][None])
    after(undo, mlp, spread)


def last_linear(model: nn.Module, run: Callable[[], object]) -> nn.Linear | None:
    """The last `nn.Linear` that `run` calls, which is a classifier's head."""
    called: list[Any] = [None]
    with ExitStack() as undo:
        for module in model.modules():
            if type(module) is nn.Linear:
                after(undo, module, lambda *_, module=module: called.append(module))
        run()
    last: nn.Linear | None = called[-1]
    return last
