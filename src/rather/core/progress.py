"""Progress reports from deep in a computation to whoever shows them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Meter:
    report: Callable[[float, float], None]
    done: float = 0
    total: float = 0


_meter: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextmanager
def watching(report: Callable[[float, float], None]) -> Iterator[None]:
    """Call `report(passes done, passes expected)` after each batch. It may raise, to cancel."""
    token = _meter.set(_Meter(report))
    try:
        yield
    finally:
        _meter.reset(token)


def expect(passes: float) -> None:
    """Announce the passes to come, unless an earlier announcement covers them."""
    if meter := _meter.get():
        meter.total = max(meter.total, meter.done + passes)


def advance(passes: float) -> None:
    if meter := _meter.get():
        meter.done += passes
        meter.report(meter.done, max(meter.total, meter.done))
