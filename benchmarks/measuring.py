"""Clocks and operation counts for the benchmarks."""

import statistics
import time

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from rather.models.hf.engine import kernels


def timed(work, repeats=3):
    """The median seconds of `work`, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def in_turns(*works, repeats=3):
    """`timed` of each work, taken in turns so that a busy moment costs them all alike."""
    turns = [[timed(work, 1) for work in works] for _ in range(repeats)]
    return [(statistics.median(t for t, _ in own), own[-1][1]) for own in zip(*turns, strict=True)]


def multiply_rates():
    """FLOP/s of a large float32 matrix product, by PyTorch and by the kernel that we choose."""
    left, right = torch.randn(2048, 768), torch.randn(3072, 768)
    products = {"PyTorch's": torch.nn.functional.linear, "ours": kernels.linear}
    flops = 2 * left.numel() * len(right)
    return {
        name: flops / min(timed(lambda f=product: f(left, right), 1)[0] for _ in range(15))
        for name, product in products.items()
    }


class _Counter(TorchDispatchMode):
    flops = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        name = func.overloadpacket.__name__
        if name in ("mm", "addmm", "_linear_pointwise"):
            self.flops += 2 * result.numel() * args[name == "addmm"].shape[-1]
        return result


def multiplied(work):
    """The FLOPs that `work` spends on multiplying by weights."""
    with _Counter() as counter:
        work()
    return counter.flops
