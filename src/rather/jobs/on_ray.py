"""Ray's workers. They only compute: this process reads the data and writes the parts.

So the machines share no disk, and a part that a dying worker held is simply done again.
"""

import functools
import importlib
import itertools
import math
import os
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast
from unittest import mock
from urllib.parse import urlsplit

from rather.core import progress
from rather.core.errors import RatherError, first_line, require
from rather.core.options import at_least
from rather.jobs.runner import Held, Part

_QUIETLY = {"logging_level": "ERROR", "log_to_driver": False}
_PRIVATE = {
    # Despite its name, this is what keeps Ray on loopback on every system.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_SECONDS_TO_ANSWER = 10
T = TypeVar("T")
# The job stops when this many workers have died on one part, or each this often while loading.
_TRIES = 3
_PATIENCE = 60


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The `ray` module, connected. A connection that the user made is used, and left open."""
    ray = require("ray", "ray")
    if ray.is_initialized():
        if address != "auto":
            raise RatherError("This process is connected to Ray already. Use `ray='auto'`.")
        yield ray
        return
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # Ray takes this signal over
            undo.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        if address == "local":
            options = _private(undo)
        else:
            options = {}
            _check_reachable(address)
        undo.callback(ray.shutdown)
        try:
            ray.init(address, **options, **_QUIETLY)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise RatherError(
                f"Cannot use Ray at {address!r}: {first_line(error)}. Check `ray`."
            ) from error
        yield ray


def _private(undo: ExitStack) -> dict[str, Any]:
    """Keep a new Ray to this machine, and return the options that go with that.

    By default it listens on the network. Even with the dashboard and usage statistics off, it
    starts the dashboard's process, which asks three clouds' metadata services where it is. No
    option stops that, so the process is not started.
    """
    undo.enter_context(mock.patch.dict(os.environ, _PRIVATE))
    try:
        constants = importlib.import_module("ray._private.ray_constants")
        node = importlib.import_module("ray._private.node").Node
        undo.enter_context(mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False))
        undo.enter_context(mock.patch.object(node, "start_api_server", lambda *_, **__: None))
    except (ImportError, AttributeError) as error:
        raise RatherError(
            "This version of Ray cannot be kept to this machine. "
            "Start a cluster yourself, and give `ray` its address."
        ) from error
    # A TPU's type would be looked up in the cloud's metadata too.
    return {"include_dashboard": False, "resources": {"TPU": 0}}


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise RatherError(
            f"`ray` takes HOST:PORT, ray://HOST:PORT, auto or local, not {address!r}."
        )
    try:
        socket.create_connection((host, port), _SECONDS_TO_ANSWER).close()
    except OSError as error:
        raise RatherError(
            f"Nothing answers at {address} ({error.strerror or first_line(error)}). "
            "Check the cluster's address, or use `ray='local'`."
        ) from None


@contextmanager
def ray_workers(
    load: Callable[[], Held],
    identify: Callable[[Held], object],
    expected: object,
    address: str,
    count: int | None,
    note: Callable[[str], None],
) -> Iterator["RayWorkers[Held]"]:
    """Each worker holds a `load()`. `identify` must give the same of all: `expected`, if given."""
    count = None if count is None else at_least(1, "workers", count)
    with connected(address) as ray:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        count, share = shares(nodes, count)
        pool = RayWorkers(ray, share, load, identify, expected, note)
        try:
            pool.start(count)
            note(f"Ray: {count} {'workers' if count > 1 else 'worker'}.")
            yield pool
        finally:
            pool.close()


def shares(nodes: list[dict[str, float]], count: int | None) -> tuple[int, dict[str, float]]:
    """How many workers, and what each asks for: a GPU if there are any, or else cores."""
    if gpus := int(sum(node.get("GPU", 0) for node in nodes)):
        count = count or gpus
        return count, {"num_gpus": _share(1, count / gpus), "num_cpus": 0}
    cores = [node["CPU"] for node in nodes if node.get("CPU")] or [1]
    count = count or len(cores)
    return count, {"num_cpus": _share(min(cores), count / len(cores))}


def _share(whole: float, sharers: float) -> float:
    # Ray takes whole numbers, or fractions to four places.
    share = whole / math.ceil(sharers)
    return math.floor(share) or math.floor(share * 1e4) / 1e4


class RayActor:
    """Runs on Ray, and holds what `load` gives."""

    def __init__(self, load: Callable[[], object]) -> None:
        self._load = functools.cache(load)

    def call(self, function: Callable[..., T], *arguments: object) -> T | RatherError:
        try:
            return function(self._load(), *arguments)
        except RatherError as error:
            return error  # raised, it would come back wrapped in a traceback


@dataclass(eq=False)
class _Task:
    """`function(held, *arguments)`, for any worker."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    number: int = 0
    deaths: int = 0
    done: bool = False
    answer: Any = None


class RayWorkers(Generic[Held]):
    """Hands each task to a worker that is free, and replaces workers that die."""

    def __init__(
        self,
        ray: Any,
        share: dict[str, float],
        load: Callable[[], Held],
        identify: Callable[[Held], object],
        expected: object,
        note: Callable[[str], None],
    ) -> None:
        self._ray, self._load, self._expected, self._note = ray, load, expected, note
        self._identify = identify
        self._kind = ray.remote(**share)(RayActor)
        self._count = self._failed_loads = 0
        self._idle: list[Any] = []
        # By the answer that is awaited: the worker, and its task, or None while it loads.
        self._busy: dict[Any, tuple[Any, _Task | None]] = {}
        self._waiting: deque[_Task] = deque()

    def start(self, count: int) -> None:
        self._count = count
        for _ in range(count):
            self._add_worker()

    def close(self) -> None:
        for worker in (*self._idle, *(worker for worker, _ in self._busy.values())):
            self._ray.kill(worker)

    def ask(self, question: Callable[[Held], T]) -> T:
        self._waiting.appendleft(task := _Task(question))
        while not task.done:
            self._step()
        return cast(T, task.answer)

    def map(
        self, work: Callable[[Held, Any], T], parts: Iterable[Part]
    ) -> Iterator[tuple[Part, T]]:
        fresh = (_Task(work, (items,), number) for number, items in parts)
        tasks: list[_Task] = []
        while True:
            # Enough to keep every worker busy, so that the data is never read far ahead.
            for task in itertools.islice(fresh, 2 * self._count - len(tasks)):
                tasks.append(task)
                self._waiting.append(task)
            if not tasks:
                return
            while not any(task.done for task in tasks):
                self._step()
            for task in [task for task in tasks if task.done]:
                tasks.remove(task)
                progress.advance(len(task.arguments[0]))
                yield (task.number, task.arguments[0]), task.answer

    def _add_worker(self) -> None:
        worker = self._kind.remote(self._load)
        self._busy[worker.call.remote(self._identify)] = worker, None

    def _hand_out(self) -> None:
        while self._waiting and self._idle:
            worker, task = self._idle.pop(), self._waiting.popleft()
            self._busy[worker.call.remote(task.function, *task.arguments)] = worker, task

    def _step(self) -> None:
        """Wait for one worker to answer or to die."""
        self._hand_out()
        while not (ready := self._ray.wait(list(self._busy), timeout=_PATIENCE)[0]):
            if not any(task for _, task in self._busy.values()):
                self._note("Waiting for Ray to find room for a worker, or for the model to load.")
        worker, task = self._busy.pop(ready[0])
        try:
            answer = self._ray.get(ready[0])
        except self._ray.exceptions.RayTaskError:
            raise  # a fault in the code, which another worker would only repeat
        except self._ray.exceptions.RayError as error:
            self._replace(worker, task, error)
            return
        self._idle.append(worker)
        if isinstance(answer, RatherError):
            raise answer
        if task is None:
            self._admit(answer)
        else:
            task.answer, task.done = answer, True
        self._hand_out()

    def _admit(self, identity: object) -> None:
        self._failed_loads = 0
        self._expected = self._expected or identity
        if identity != self._expected:
            raise RatherError(
                "A Ray worker loaded different weights under the model's name. Save the model, "
                "and give every machine the same files or `revision`."
            )

    def _replace(self, worker: Any, task: _Task | None, error: Exception) -> None:
        self._ray.kill(worker)
        if task is None:
            self._failed_loads += 1
        else:
            task.deaths += 1
            self._waiting.appendleft(task)
        if self._failed_loads >= _TRIES * self._count or (task and task.deaths >= _TRIES):
            raise RatherError(
                f"Ray's workers keep dying ({first_line(error)}).\n"
                "Check that each has rather installed and enough memory, then repeat the command."
            ) from error
        self._note("A Ray worker died. Its rows go to another, and a new one is starting.")
        self._add_worker()
