"""One thread runs the model. Requests wait in a bounded queue, and leave it when abandoned."""

import asyncio
import json
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from rather.core import progress
from rather.core.errors import RatherError
from rather.hosting.guard import refusal

# Requests that may be waiting or running at once.
CAPACITY = 16
STREAM = "application/x-ndjson"
_REPORT_EVERY = 0.2


class _Abandoned(BaseException):
    """Like Ctrl+C, it must pass through code that handles ordinary failures."""


class Work:
    def __init__(self, work: Callable[[], dict[str, Any]]) -> None:
        self._work = work
        self.abandoned = threading.Event()
        self.state: dict[str, Any] = {"waiting": True}

    def run(self) -> tuple[int, dict[str, Any]]:
        """The HTTP status and the reply."""
        try:
            self._report(0, 0)
            with progress.watching(self._report), progress.hearing_waits(self._wait):
                return 200, self._work()
        except _Abandoned:
            return 503, {"error": "The server is stopping. Ask again when it is back."}
        except RatherError as error:
            return 400, {"error": str(error)}
        except Exception:
            logging.getLogger(__name__).exception("A request failed.")
            return 500, {"error": "The model failed. The server's terminal has the details."}

    def _report(self, done: float, total: float) -> None:
        if self.abandoned.is_set():
            raise _Abandoned
        self.state = {"done": done, "total": total}

    def _wait(self, said: str) -> None:
        if self.abandoned.is_set():
            raise _Abandoned
        if said:
            self.state = self.state | {"stalled": said}


class Worker:
    def __init__(self, capacity: int = CAPACITY) -> None:
        self._thread = ThreadPoolExecutor(1, "rather-model")
        self._places = threading.BoundedSemaphore(capacity)

    def submit(self, work: Work) -> Future[tuple[int, dict[str, Any]]] | None:
        """None if the queue is full."""
        if not self._places.acquire(blocking=False):
            return None
        future = self._thread.submit(work.run)
        future.add_done_callback(lambda _: self._places.release())
        return future


class Queued(Response):
    """The reply of `work`, once the worker has done it. A `stream` has lines of progress first."""

    def __init__(self, worker: Worker, work: Callable[[], dict[str, Any]], stream: bool) -> None:
        super().__init__()
        self._worker, self._work, self._stream = worker, Work(work), stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (future := self._worker.submit(self._work)) is None:
            busy = "The model is busy with other questions. Try again in a moment."
            return await refusal(503, busy, {"Retry-After": "2"})(scope, receive, send)
        answer, gone = asyncio.wrap_future(future), asyncio.create_task(_hang_up(receive))
        try:
            if self._stream:
                headers = [(b"content-type", STREAM.encode()), (b"x-accel-buffering", b"no")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
            either: list[asyncio.Future[Any]] = [answer, gone]
            while not (answer.done() or gone.done()):
                await asyncio.wait(either, timeout=_REPORT_EVERY, return_when="FIRST_COMPLETED")
                if self._stream and not answer.done():
                    await send(_line({"progress": self._work.state}, more=True))
            if not answer.done():
                return None
            status, reply = answer.result()
            if self._stream:
                return await send(_line(reply, more=False))
            whole = Response(json.dumps(reply), status, media_type="application/json")
            return await whole(scope, receive, send)
        finally:
            self._work.abandoned.set()
            answer.cancel()  # gives up its place, if it is still waiting
            gone.cancel()


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _line(value: dict[str, Any], more: bool) -> dict[str, Any]:
    body = f"{json.dumps(value)}\n".encode()
    return {"type": "http.response.body", "body": body, "more_body": more}
