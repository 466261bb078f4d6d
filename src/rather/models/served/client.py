"""JSON to and from one model on a server, without letting a secret into any message."""

import contextvars
import html
import json
import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode, urlsplit

import urllib3

from rather.core import progress
from rather.core.errors import Outage, RatherError
from rather.models.served.transport import TICK, Transport

# Anything shorter is no secret, and would hide ordinary words.
_SHORTEST = 4
# A server may quote only a part of a key. So many characters in a row give it away.
_TELLING = 10
T = TypeVar("T")
R = TypeVar("R")

TIMEOUT = 300.0
# So much of a server's complaint is read, and so much is quoted.
_READ, _QUOTED = 10_000, 300


def without(secrets: Iterable[str], text: str) -> str:
    """`text` on one line, with "…" for each word that holds a secret or a part of one."""
    # A server may read a plus as a space, which makes two words of a key.
    parts = {_bare(part) for secret in secrets for part in (secret, *re.split(r"[\s+]", secret))}
    telling = {
        part[at : at + _TELLING]
        for part in parts
        if len(part) >= _SHORTEST
        for at in range(max(len(part) - _TELLING, 0) + 1)
    }
    words = ((word, _bare(word)) for word in text.split())
    return " ".join("…" if any(run in bare for run in telling) else word for word, bare in words)


def _bare(word: str) -> str:
    """Its letters and digits, once every layer of URL, HTML and JSON escapes is undone."""
    while (plain := _unescaped(word)) != word:
        word = plain
    return "".join(filter(str.isalnum, word.casefold()))


def _unescaped(word: str) -> str:
    escape = r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))"
    return html.unescape(unquote(re.sub(escape, lambda m: chr(int(m[1] or m[2], 16)), word)))


class NotFound(Outage):
    """The server has no such route, or no such model."""


class Client:
    """`address` is the URL without its secrets. `root` is its path, without a final /v1."""

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        timeout: float = TIMEOUT,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except (ValueError, AttributeError):
            valid = False
        if not valid:
            raise RatherError("The server's URL must look like http://127.0.0.1:8080.")
        if not isinstance(extra_body, Mapping | None):
            raise RatherError("""`extra_body` must map fields to values: {"seed": 1}.""")
        self.extra_body = extra_body or {}
        self._origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self.path = parts.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        self.root, self.address = self.path.removesuffix("/v1"), self._origin + self.path
        self.fragment, self._query = unquote(parts.fragment), parts.query
        # A gateway may hide Azure's host, but it keeps its paths.
        self.like_azure = "/openai/" in f"{self.path}/"

        key = (api_key or os.environ.get("RATHER_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise RatherError("The API key has a character that no key has. Copy it again.")
        login = unquote(parts.netloc.rpartition("@")[0])
        headers = urllib3.make_headers(basic_auth=login or None, basic_auth_encoding="utf-8")
        basic = headers.get("authorization", "").partition(" ")[2]
        if key:
            headers["authorization"] = f"Bearer {key}"
            if self.like_azure and not key.startswith("eyJ"):  # a signed token is no API key
                headers["api-key"] = key
        values = (unquote(field.split("=", 1)[-1]) for field in parts.query.split("&"))
        self._secrets = (key, basic, *login.split(":", 1), *values)
        headers["content-type"] = "application/json"
        self._transport = Transport(self.address, headers, timeout)
        self._lock = threading.Lock()
        # Requests that ran the model, and the tokens of their prompts.
        self.requests = self.tokens = 0
        # What replies have said of who wrote them, such as their "model".
        self.author: dict[str, Any] = {}

    def call(self, path: str, body: Mapping[str, Any] | None = None, **query: str) -> Any:
        try:
            data = None if body is None else json.dumps(_merged(body, self.extra_body)).encode()
        except TypeError:
            raise RatherError(
                "A server takes only JSON. Check `chat_options` and `extra_body`."
            ) from None
        fields = "&".join(filter(None, (self._query, urlencode(query))))
        reply = self._transport.request(self._origin + path + (fields and f"?{fields}"), data)
        if reply.status != 200:
            raise self._refusal(reply.status, reply.data)
        with self.reading():
            answer = json.loads(reply.data)
        if isinstance(answer, dict) and answer.get("error"):  # a router's status is sent early
            raise Outage(f"{self.address} failed: {self._complaint(reply.data)}. Try again later.")
        return answer

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For code that takes a reply apart."""
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError):
            raise Outage(
                f"{self.address} sent no log-probabilities, or not the reply that was asked for. "
                "Use a server and a model that give them: see docs/served.md."
            ) from None

    def count(self, tokens: int) -> None:
        with self._lock:
            self.requests, self.tokens = self.requests + 1, self.tokens + tokens

    def check_author(self, reply: Mapping[str, Any]) -> None:
        """Numbers from two models cannot be compared, so every reply must name the same one."""
        for field in ("model", "provider", "weight_version"):
            if (now := reply.get(field)) and (before := self.author.setdefault(field, now)) != now:
                change = without(self._secrets, f"from {before!r} to {now!r}")
                raise Outage(
                    f"{self.address} changed its {field.replace('_', ' ')} {change}. Make it keep "
                    "to one, and start again."
                )

    def map(self, work: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
        """In order, with at most `workers` at once. They give up as soon as the caller does."""
        caller, over = contextvars.copy_context(), threading.Event()

        def hear(said: str) -> None:
            if over.is_set():
                raise CancelledError
            caller.copy().run(progress.waiting, said)

        def watched(item: T) -> R:
            with progress.hearing_waits(hear):
                return work(item)

        with ThreadPoolExecutor(workers) as pool:
            try:
                futures = deque(pool.submit(watched, item) for item in items)
                while futures:
                    # On Windows, or if another thread gets it, a signal ends no endless wait.
                    if not wait([futures[0]], TICK).done:
                        continue
                    progress.describe(f"{self.requests:,} requests, {self.tokens:,} tokens")
                    yield futures.popleft().result()
            finally:
                over.set()
                pool.shutdown(cancel_futures=True)

    def _refusal(self, status: int, body: bytes) -> RatherError:
        if status in (401, 403):  # the reply may quote a part of the key
            return Outage(
                f"{self.address} refused the key ({status}). Set RATHER_API_KEY, or `api_key`."
            )
        if status == 407:
            return Outage(f"The proxy to {self.address} refused its login. Check HTTP_PROXY.")
        if 300 <= status < 400:
            return Outage(f"{self.address} redirects ({status}). Give the final URL.")
        said = f"{self.address} answered {status}: {self._complaint(body)}."
        if status in (400, 413, 422):
            return RatherError(f"{said} Change or shorten the input.")
        return (
            NotFound(f"{said} Check the URL.")
            if status in (404, 405)
            else Outage(f"{said} Try again later.")
        )

    def _complaint(self, body: bytes) -> str:
        text = body.decode(errors="replace")
        with suppress(ValueError, AttributeError):
            error = (reply := json.loads(text)).get("error", reply)
            text = str(error if isinstance(error, str) else error.get("message", text))
        return without(self._secrets, text[:_READ])[:_QUOTED].rstrip(".")


def _merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**extra, **body}
    for name in body.keys() & extra.keys():
        if isinstance(body[name], Mapping) and isinstance(extra[name], Mapping):
            merged[name] = _merged(body[name], extra[name])
        elif body[name] != extra[name]:
            raise RatherError(f"`extra_body` cannot set {name!r}: rather sets it. Leave it out.")
    return merged


def check_uncut(sent: int, read: int) -> None:
    if read != sent:
        raise RatherError(
            f"The server read {read:,} of the prompt's {sent:,} tokens. Shorten the input, or give "
            "the server a longer context."
        )
