"""Forward-mode derivatives, with no setting changed for the rest of the process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.functional import scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

_lock = threading.Lock()


@contextmanager
def forward_mode() -> Iterator[None]:
    """A scope for dual tensors. PyTorch allows one in the whole process, so threads take turns."""
    with _lock, forward_ad.dual_level(), _UnfusedAttention():
        yield


def with_tangent(dual: Tensor) -> Tensor:
    value, tangent = forward_ad.unpack_dual(dual)
    return torch.stack([value, torch.zeros_like(value) if tangent is None else tangent])


class _UnfusedAttention(TorchFunctionMode):
    """Fused kernels have no forward mode, and PyTorch's own switch would reach every thread."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Any = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is not scaled_dot_product_attention:
            return func(*args, **kwargs or {})
        # A tree's mask goes first, and comes back here with each of its blocks.
        return NotImplemented if set(types) - {Tensor} else _attention(*args, **kwargs or {})


def _attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, **options: Any
) -> Tensor:
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0, -torch.inf).to(query.dtype)
    attended: tuple[Tensor, Tensor] = torch.ops.aten._scaled_dot_product_attention_math(
        query, key, value, attn_mask, **options
    )
    return attended[0]
