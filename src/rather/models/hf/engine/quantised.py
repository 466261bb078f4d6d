"""Quantised networks: what they compute in, and where they keep their weights."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor


def dtype(model: Any) -> str | None:
    """What its weights are really kept in; None unless it is quantised."""
    for module in _packed(model):
        return str(module.dtype).removeprefix("torch.").removeprefix("q")
    homes = {type(part).__module__ for part in (*model.modules(), *model.parameters())}
    if getattr(model.config, "quantization_config", None) or any(
        "quant" in home or home.startswith(("bitsandbytes", "torchao")) for home in homes
    ):
        return f"quantised {str(model.dtype).removeprefix('torch.')}"
    return None


def is_packed(model: Any) -> bool:
    """No gradient passes through a layer of PyTorch's own quantisation."""
    return any(_packed(model))


def unpacked(stored: object) -> Iterator[Tensor]:
    """The plain tensors in an entry of a state dict."""
    if isinstance(stored, tuple):
        for part in stored:
            yield from unpacked(part)
    elif hasattr(stored, "__tensor_flatten__"):
        yield from unpacked(tuple(getattr(stored, name) for name in stored.__tensor_flatten__()[0]))
    elif isinstance(stored, Tensor):
        yield stored.dequantize() if stored.is_quantized else stored


def _packed(model: Any) -> Iterator[Any]:
    return (module for module in model.modules() if type(module).__name__.endswith("PackedParams"))
