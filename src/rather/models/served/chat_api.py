"""An OpenAI-style chat API, which lists only its likeliest tokens."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rather.core.errors import Outage, RatherError
from rather.models.abilities import Written
from rather.models.served.client import Client
from rather.models.served.dialect import TOP, check_total, real

# A reply that begins with one of these goes on with reasoning.
_THINKING = ("<think>", "[THINK]", "<|channel|>", "<|channel>", "<seed:think>")


class Request(NamedTuple):
    """A chat with its `chat_options`, or else a plain text."""

    messages: Sequence[Mapping[str, Any]]
    options: Mapping[str, Any]
    text: str = ""


class Step(NamedTuple):
    """A reply's first token: the likeliest ones, and how many tokens came before it."""

    listed: list[tuple[str, float]]
    prompt_tokens: int
    # Whether it is a token of the model's reasoning, and not of its answer.
    reasoning: bool


class ChatApi:
    name = "chat API"
    workers = 4
    # Whether it can go on from a plain text.
    continues = False
    how_not_to_think = "Turn its reasoning off with `extra_body`"

    def __init__(self, client: Client, card: Mapping[str, Any]) -> None:
        self.client, self.model = client, card["id"]
        # What APIs differ in. The first request finds these out from the API's refusals.
        self._top, self._length_field, self._settled = TOP, "max_tokens", False

    def fields(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """`chat_options`, as the fields of a request."""
        for name in options.keys() - {"tools"}:
            raise RatherError(
                f"A chat API may drop {name!r} in `chat_options` without a word. Give the field "
                "that this API documents for it in `extra_body`."
            )
        return {name: value for name, value in options.items() if value}

    def first(self, request: Request, temperature: float = 1) -> Step:
        """At these settings, a server that processes log-probabilities leaves them as they are."""
        while True:
            asked = {"top_logprobs": self._top, "temperature": temperature, "top_p": 1}
            try:
                choice, tokens = self._choice(request, 1, logprobs=True, **asked)
            except RatherError as refusal:
                if self._settled or isinstance(refusal, Outage) or not self._heed(str(refusal)):
                    raise
            else:
                self._settled = True
                return step((choice["logprobs"] or {}).get("content"), choice["message"], tokens)

    def write(self, request: Request, most: int) -> Written:
        choice, _ = self._choice(request, most, temperature=0)
        return Written(choice["message"]["content"] or "", choice.get("finish_reason") == "length")

    def _heed(self, refusal: str) -> bool:
        """Whether the refusal says how to ask otherwise."""
        before = self._top, self._length_field
        if "max_completion_tokens" in refusal:
            self._length_field = "max_completion_tokens"
        if "logprobs" in refusal:
            numbers = map(int, re.findall(r"\b\d+\b", refusal.partition("logprobs")[2]))
            self._top = max((n for n in numbers if 1 < n < self._top), default=min(self._top, 5))
        return (self._top, self._length_field) != before

    def _choice(self, request: Request, most: int, **asked: Any) -> tuple[Any, int]:
        body = {"model": self.model, "messages": request.messages, self._length_field: most}
        reply = self.client.call(
            f"{self.client.path or '/v1'}/chat/completions",
            body | self.fields(request.options) | self._pinned() | asked,
        )
        self.client.check_author(reply)
        self.client.count(tokens := (reply.get("usage") or {}).get("prompt_tokens", 0))
        # No tokenizer makes fewer tokens than there are words, so that much shows a cut.
        words = sum(len(message["content"].split()) for message in request.messages)
        if 0 < tokens < 0.8 * words:
            raise RatherError(
                f"The server read only {tokens:,} tokens of {words:,} words. Shorten the input, or "
                "give the server a longer context."
            )
        return reply["choices"][0], tokens

    def _pinned(self) -> dict[str, Any]:
        """OpenRouter spreads requests over providers, whose copies of a model differ."""
        provider = self.client.author.get("provider")
        chosen = self.client.extra_body.get("provider", {})
        # Other gateways name a provider too, but pass this field on to one that refuses it.
        if not (provider and self.client.path == "/api/v1") or "order" in chosen:
            return {}
        return {"provider": {"order": [provider], "allow_fallbacks": False} | chosen}


def step(steps: Any, message: Mapping[str, Any], prompt_tokens: int) -> Step:
    if any(map(message.get, ("reasoning", "reasoning_content", "thinking"))):
        return Step([], prompt_tokens, reasoning=True)
    listed = [(entry["token"], real(entry["logprob"])) for entry in steps[0]["top_logprobs"]]
    check_total(value for _, value in listed)
    listed = [(text, value) for text, value in listed if value > -math.inf]
    likeliest, _ = max(listed, key=lambda entry: entry[1])
    return Step(listed, prompt_tokens, likeliest.strip() in _THINKING)
