"""Progress reports from deep in a computation to whoever shows them."""

import logging
import math
import time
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
_detail: ContextVar[Callable[[str], None] | None] = ContextVar("detail", default=None)


class _WaitLog:
    """With nobody else to hear it, a long wait goes to standard error, once a minute at most."""

    last = -math.inf

    def __call__(self, said: str) -> None:
        if said and time.monotonic() - self.last >= 60:
            self.last = time.monotonic()
            logging.getLogger("rather").warning("%s…", said)


_LOG = _WaitLog()
_wait: ContextVar[Callable[[str], None]] = ContextVar("wait", default=_LOG)


@contextmanager
def hearing_waits(hear: Callable[[str], None]) -> Iterator[None]:
    """`hear` gets what `waiting` says, perhaps on another thread. It may raise, to cancel."""
    token = _wait.set(hear)
    try:
        yield
    finally:
        _wait.reset(token)


def waiting(said: str) -> None:
    """Call this often while nothing advances. `said` is what a long wait is for, or else empty."""
    _wait.get()(said)


@contextmanager
def hearing_details(hear: Callable[[str], None]) -> Iterator[None]:
    token = _detail.set(hear)
    try:
        yield
    finally:
        _detail.reset(token)


def describe(detail: str) -> None:
    """Say what has been spent so far, such as a server's requests."""
    if hear := _detail.get():
        hear(detail)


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
