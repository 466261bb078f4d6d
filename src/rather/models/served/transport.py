"""One HTTP request: its proxy, its retries, and a wait that can always be given up.

A blocked socket hears neither Ctrl+C nor Cancel. So each attempt gets a thread that can be left
behind, and the caller only watches the clock.
"""

import email.utils
import ipaddress
import itertools
import logging
import math
import threading
import time
import urllib.request
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import urllib3
from urllib3 import BaseHTTPResponse, exceptions

from rather.core import progress
from rather.core.errors import Outage, RatherError

MOST_AT_ONCE = 8
# Seconds before each retry. A connection that fails gets only the first two.
PAUSES = (0.0, 1.0, 2.0, 4.0, 8.0)
# Seconds after which a wait says what it is for.
LONG_WAIT = 5.0
# Seconds between looks at the clock, and for a connection to open.
TICK, _CONNECT = 0.1, 10
_PASSING = {408, 429, 500, 502, 503, 504, 520, 522, 524, 529}
_THREAD = "rather-request"

# urllib3 logs whole URLs, and ours may hold a key. Other threads' requests are logged as ever.
for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(
        lambda _: threading.current_thread().name != _THREAD
    )


class Transport:
    """`address` has no secrets. `timeout` is the longest wait for one reply, retries included."""

    def __init__(self, address: str, headers: Mapping[str, str], timeout: float) -> None:
        if isinstance(timeout, bool) or not (
            isinstance(timeout, int | float) and 0 < timeout < 1e6
        ):
            raise RatherError(f"`timeout` must be a number of seconds above 0, not {timeout!r}.")
        self._address, self._headers, self._timeout = address, headers, timeout
        self._pool = _pool(address)

    def request(self, url: str, body: bytes | None) -> BaseHTTPResponse:
        """The reply, whatever its status, once trying again is of no use."""
        began = time.monotonic()
        for attempt in itertools.count():
            reply = self._awaited(self._started(url, body), began)
            if isinstance(reply, exceptions.HTTPError):
                if attempt >= 2 or time.monotonic() - began >= self._timeout:
                    break
                pause = PAUSES[attempt]
            elif reply.status not in _PASSING or attempt == len(PAUSES):
                return reply
            else:
                pause = _retry_after(reply.headers.get("retry-after", "")) or PAUSES[attempt]
                if time.monotonic() + pause - began >= self._timeout:
                    return reply
            until = time.monotonic() + pause
            while (left := until - time.monotonic()) > 0:
                self._say("to take a request that it turned away", began)
                time.sleep(min(left, TICK))
        assert isinstance(reply, exceptions.HTTPError)
        raise Outage(f"{self._address} {self._failure(reply)}")

    def _started(
        self, url: str, body: bytes | None
    ) -> Future[BaseHTTPResponse | exceptions.HTTPError]:
        future: Future[BaseHTTPResponse | exceptions.HTTPError] = Future()

        def attempt() -> None:
            try:
                reply = self._pool.request(
                    "GET" if body is None else "POST",
                    url,
                    body=body,
                    headers=self._headers,
                    timeout=urllib3.Timeout(connect=_CONNECT, read=self._timeout),
                    retries=False,
                    redirect=False,
                )
                future.set_result(reply)
            except exceptions.HTTPError as error:
                future.set_result(error)  # never raised, since it may quote the URL
            except Exception as error:
                future.set_exception(error)

        progress.waiting("")
        threading.Thread(target=attempt, name=_THREAD, daemon=True).start()
        return future

    def _awaited(
        self, future: Future[BaseHTTPResponse | exceptions.HTTPError], began: float
    ) -> BaseHTTPResponse | exceptions.HTTPError:
        while not wait([future], TICK).done:
            if time.monotonic() - began >= self._timeout:
                return exceptions.TimeoutError()
            self._say("to answer", began)
        return future.result()

    def _say(self, what: str, began: float) -> None:
        said = f"Waiting up to {self._timeout:g} s for {self._address} {what}"
        progress.waiting(said if time.monotonic() - began >= LONG_WAIT else "")

    def _failure(self, error: exceptions.HTTPError) -> str:
        if isinstance(error, exceptions.SSLError):
            return "has no valid certificate, or does not speak https. Check the URL."
        if isinstance(error, exceptions.TimeoutError) and not isinstance(
            error, exceptions.ConnectTimeoutError
        ):
            return (
                f"stopped answering: no reply came in {self._timeout:g} s. Check that it is "
                "running, or give it longer with `timeout`."
            )
        if self._pool.proxy:
            return (
                f"cannot be reached through the proxy {self._pool.proxy.netloc}. Check that, or "
                "add the server's host to NO_PROXY."
            )
        broke = isinstance(error, exceptions.ProtocolError)
        return (
            f"{'broke off its reply' if broke else 'cannot be reached'}. Check it, and try again."
        )


def _retry_after(header: str) -> float:
    """In seconds, whether it gives them or a date; 0 if it makes no sense."""
    with suppress(ValueError):
        return float(header) if 0 < float(header) < math.inf else 0
    with suppress(ValueError):
        return max(email.utils.parsedate_to_datetime(header).timestamp() - time.time(), 0)
    return 0


def _pool(address: str) -> urllib3.PoolManager:
    """Through the environment's proxy, unless NO_PROXY names the host or it is this machine."""
    server = urlsplit(address)
    proxy = urllib.request.getproxies().get(server.scheme)
    if not proxy or _is_local(server.hostname or "") or urllib.request.proxy_bypass(server.netloc):
        return urllib3.PoolManager(maxsize=MOST_AT_ONCE)
    with suppress(ValueError):  # its message would quote the proxy's password
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        login, _, place = parts.netloc.rpartition("@")
        headers = urllib3.make_headers(
            proxy_basic_auth=unquote(login) or None, proxy_basic_auth_encoding="utf-8"
        )
        return urllib3.ProxyManager(
            f"{parts.scheme}://{place}", proxy_headers=headers, maxsize=MOST_AT_ONCE
        )
    raise RatherError(
        f"{server.scheme.upper()}_PROXY must look like http://HOST:PORT. Change it, or add "
        f"{server.hostname} to NO_PROXY."
    )


def _is_local(host: str) -> bool:
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return number.is_loopback or number.is_unspecified
