"""What the explorer and the study share: a web app behind a guard. Needs the extra `web`."""

import errno
import ipaddress
import re
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rather.core.errors import RatherError

_HEADERS = {
    # Inline styles carry the colour of each word. Scripts come only from the server's own files.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    # A message may quote a lone surrogate from the request, which UTF-8 cannot carry.
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def public_address(proxy: str) -> str:
    """A proxy is given by its name, or by its address where that is not https://NAME."""
    return proxy if "://" in proxy else f"https://{proxy}"


class Guard:
    """Checks the Host, the Origin, the token and the body's size, and adds security headers.

    Off loopback a `token` is required, unless the app has `secret_links`: every address that
    reveals or changes anything holds a secret of its own. `allow_hosts` names a proxy in front.
    """

    def __init__(
        self,
        app: ASGIApp,
        host: str,
        token: str | None,
        secret_links: bool,
        allow_hosts: Sequence[str],
        max_body: int,
    ) -> None:
        if token is not None and not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
            raise RatherError("A token needs 16 or more letters, digits, dashes or underscores.")
        if not (is_loopback(host) or token or secret_links):
            raise RatherError(
                f"Other machines can reach {host or 'every address'}, so it needs a token. "
                "Give `token`, or leave out `host`."
            )
        self._app, self._token, self._max_body = app, token, max_body
        self._allowed = {urlsplit(public_address(name)).hostname for name in allow_hosts}
        # A web page can point its own name at loopback. A secret stops it; so does this check.
        self._check_host = is_loopback(host) and not token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._max_body:
                raise HTTPException(413, self._too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        handler = self._stranger(request) or self._without_token(request) or self._large(request)
        return await (handler or self._app)(scope, counted, with_headers)

    @property
    def _too_large(self) -> str:
        return f"A request may hold {self._max_body:,} bytes at most. Send less text."

    def _large(self, request: Request) -> Response | None:
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > self._max_body:
            return refusal(413, self._too_large)
        return None

    def _stranger(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name = _name(host)
        if self._check_host and not (is_loopback(name) or name in self._allowed):
            return refusal(403, "This server answers to localhost only. Open it by that name.")
        origin = request.headers.get("origin")
        if origin is not None:
            source = origin.lower().partition("://")[2]
            if not source or (source != host and _name(source) not in self._allowed):
                return refusal(403, "Pages from other sites may not use this server.")
        return None

    def _without_token(self, request: Request) -> Response | None:
        if self._token is None:
            return None
        # Browsers share cookies between a host's ports, so each server names its own.
        cookie = f"rather-{(request.scope.get('server') or ('', ''))[1]}"
        if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
            # Out of the address bar, so that sharing a question does not share the token.
            response = RedirectResponse("./", 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(cookie, "")):
            return None
        return refusal(
            401,
            "This server needs its token. Open /?token=TOKEN, or send Authorization: Bearer TOKEN.",
            {"WWW-Authenticate": "Bearer"},
        )

    def _is_token(self, given: str) -> bool:
        return given.isascii() and secrets.compare_digest(given, self._token or "")


def _name(host: str) -> str:
    """A Host header without its port or brackets."""
    return re.sub(r":\d+$", "", host).removeprefix("[").removesuffix("]")


def new_app(title: str) -> FastAPI:
    """An app whose every failure is `{"error": message}`, with no page that needs the network."""
    app = FastAPI(title=title, docs_url=None, redoc_url=None, openapi_url=None)
    for kind in (RatherError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _failure)
    return app


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, RatherError):
        return refusal(400, str(error))
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid" or len(first["loc"]) < 2:
            return refusal(422, "Send a JSON object, with Content-Type: application/json.")
        return refusal(422, f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}.")
    return refusal(500, "The server failed. Its terminal has the details.")


@dataclass(frozen=True)
class Site:
    """Where an app listens, and who may reach it. See `Guard` for the rules."""

    host: str = "127.0.0.1"
    port: int = 8000  # 0 takes any free one
    token: str | None = None
    secret_links: bool = False
    allow_hosts: Sequence[str] = ()
    max_body: int = 64 * 1024

    def __post_init__(self) -> None:
        # Checked here, so that a mistake shows before a model has been loaded.
        if not 0 <= self.port <= 65535:
            raise RatherError(f"`port` must be from 0 to 65535, not {self.port}.")
        self.guard(FastAPI())

    def guard(self, app: FastAPI) -> Guard:
        return Guard(app, self.host, self.token, self.secret_links, self.allow_hosts, self.max_body)

    def serve(self, app: FastAPI, announce: Callable[[str], None]) -> None:
        """Serve until Ctrl+C. `announce` gets the address, with no final slash."""
        stop = threading.Event()
        with suppress(KeyboardInterrupt), self.running(app, stop) as address:
            announce(address)
            while not stop.wait(0.5):
                pass

    @contextmanager
    def running(self, app: FastAPI, stopped: threading.Event | None = None) -> Iterator[str]:
        """Serve from a thread, and give the address. A notebook's own event loop is left alone."""
        config = uvicorn.Config(
            self.guard(app),
            log_config=None,
            access_log=False,  # addresses can hold secrets
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)

        def run() -> None:
            try:
                server.run([listener])
            finally:
                if stopped:
                    stopped.set()

        with self._listen() as listener:
            thread = threading.Thread(target=run, name="rather-web", daemon=True)
            thread.start()
            try:
                while not server.started:
                    if not thread.is_alive():
                        raise RatherError("The server could not start. See the lines above.")
                    time.sleep(0.01)
                yield self._address(listener.getsockname()[1])
            finally:
                server.should_exit = True
                thread.join()

    def _listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=512)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise RatherError(
                    f"Port {self.port} is in use. Give another `port`, or 0 for any free one."
                ) from error
            raise RatherError(
                f"Cannot listen on {self.host}, port {self.port}: {error.strerror}. "
                "Give another `host` or `port`."
            ) from error
        # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _address(self, port: int) -> str:
        name = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
