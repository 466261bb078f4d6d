"""Finds out what kind of server a URL is, and which of its models is meant."""

from collections.abc import Callable
from typing import Any

from rather.core.errors import RatherError, unknown
from rather.models.backend import Backend
from rather.models.served.bounded import Bounded
from rather.models.served.chat_apis import ChatApi, Ollama
from rather.models.served.client import Client, NotFound
from rather.models.served.dialects import Dialect, LlamaCpp, SGLang, Vllm
from rather.models.served.exact import Served
from rather.models.served.tokenizer import ServerTokenizer
from rather.models.text.encoding import Tokenizer

# By the owner that each gives its models.
DIALECTS: dict[str, Callable[[Client, Any], Dialect]] = {
    "llamacpp": LlamaCpp,
    "vllm": Vllm,
    "sglang": SGLang,
}
_SAMPLE = "It's 3.50 a café, isn't it?\n 你好"


def is_url(name: object) -> bool:
    return isinstance(name, str) and name.strip().lower().startswith(("http://", "https://"))


def connect(
    url: str, model: str | None, tokenizer: Tokenizer | None, api_key: str | None, **asking: Any
) -> Backend:
    """`asking` are the client's other options."""
    client = Client(url, api_key, **asking)
    card = _card(client, model or client.fragment)
    if (kind := DIALECTS.get(card.get("owned_by", ""))) is None:
        if tokenizer is not None:
            raise RatherError("This server takes no tokens. Leave `tokenizer` out.")
        return Bounded((Ollama if _is_ollama(client) else ChatApi)(client, card))
    with client.reading():
        dialect = kind(client, card)
        if tokenizer is None:
            return Served(dialect, ServerTokenizer(dialect))
        try:
            agrees = [dialect.tokenise(_SAMPLE, False)] == tokenizer.ids([_SAMPLE])
        except NotFound:
            agrees = True  # a server without a tokenizer of its own is why one is given
    if not agrees:
        raise RatherError("The `tokenizer` is not the server's. Give the model's, or leave it out.")
    return Served(dialect, tokenizer)


def _card(client: Client, model: str) -> dict[str, Any]:
    if client.like_azure and (deployment := client.path.partition("/deployments/")[2]):
        return {"id": deployment}
    try:
        listing = client.call(f"{client.path or '/v1'}/models")
    except NotFound:
        if not model:
            raise
        return {"id": model}
    if not isinstance(listing, dict):
        listing = {"data": listing}
    with client.reading():
        cards: dict[str, dict[str, Any]] = {c["id"]: c for c in listing["data"] or ()}
    if model and (card := cards.get(model) or cards.get(f"{model}:latest")):
        # An adapter's card leaves out what it shares with its base.
        return cards.get(card.get("parent", ""), {}) | {k: v for k, v in card.items() if v}
    if (
        model
        and client.like_azure
        and not any(c.get("owned_by") in DIALECTS for c in cards.values())
    ):
        return {"id": model}  # it lists the models on offer, and not the user's deployments
    if model:
        raise unknown("model", model, cards)
    if len(cards) != 1:
        raise RatherError(
            f"{client.address} has {len(cards)} models. Name one after the URL, as in "
            f"{client.address}#{next(iter(cards), 'NAME')}"
        )
    return next(iter(cards.values()))


def _is_ollama(client: Client) -> bool:
    try:
        return "version" in client.call(f"{client.root}/api/version")
    except (RatherError, TypeError):
        return False
