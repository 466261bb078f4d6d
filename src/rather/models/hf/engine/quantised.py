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


def unpacked(entry: object) -> Iterator[Tensor]:
    """The plain tensors in an entry of a state dict."""
    if isinstance(entry, tuple):
        for part in entry:
            yield from unpacked(part)
    elif hasattr(entry, "__tensor_flatten__"):
        yield from unpacked(tuple(getattr(entry, name) for name in entry.__tensor_flatten__()[0]))
    elif isinstance(entry, Tensor):
        yield entry.dequantize() if entry.is_quantized else entry


def _packed(model: Any) -> Iterator[Any]:
    return (module for module in model.modules() if type(module).__name__.endswith("PackedParams"))
