"""What a server must be able to do for its model to be explained exactly."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rather.core.edits import Tokens
from rather.core.errors import Outage
from rather.models.served.client import Client
from rather.models.served.transport import MOST_AT_ONCE

# Log-probabilities by token.
Listing = dict[int, float]
Messages = Sequence[Mapping[str, Any]]
# What most servers will list.
TOP = 20
# How control tokens are spelt, for servers that do not say which tokens those are. HTML is not.
CONTROL = re.compile(
    r"<[^<>\s]*[|｜_:][^<>\s]*>|</?(?:s|bos|eos|pad|unk|mask|[se]op|think|unused\d+)>"
    r"|\[/?g?[A-Z_]{3,}\]"
)
NOT_RAW = (
    "Start it without options that process log-probabilities, such as vLLM's logprobs-mode, and "
    "check that its model does not overflow."
)


class Dialect(ABC):
    """`card` is the model's entry in /v1/models. The defaults suit vLLM and SGLang."""

    name: str
    workers = MOST_AT_ONCE
    # Whether one request scores only one token.
    stepwise = False

    def __init__(self, client: Client, card: Mapping[str, Any]) -> None:
        self.client, self.model = client, card["id"]
        # The most tokens before an outcome's last. That one is sent too, and one more is written.
        self.limit: int | None = (length := card.get("max_model_len")) and length - 2
        # The texts of the start and end tokens, where the server tells them.
        self.start = self.end = ""

    @abstractmethod
    def score(self, prompt: Tokens, outcome: Tokens) -> list[Listing]:
        """At each token of `outcome`, its raw log-probability, and any others that come free."""

    @abstractmethod
    def likeliest(self, prompt: Tokens) -> Listing: ...

    @abstractmethod
    def write(self, prompt: Tokens, most: int) -> Tokens:
        """Greedily, and without the end token."""

    @abstractmethod
    def detokenise(self, ids: Tokens) -> str: ...

    def tokenise(self, text: str, specials: bool) -> Tokens:
        return tuple(self.post("/tokenize", prompt=text, add_special_tokens=specials)["tokens"])

    def is_control(self, id_: int, spelling: str) -> bool:
        """Whether the server says so."""
        return False

    def render(self, messages: Messages, options: Mapping[str, Any]) -> str | Tokens:
        """A chat up to the reply, or with it if the last message is the assistant's."""
        # Unasked, both add the reply's opening. SGLang refuses the field for built-in templates.
        replied = {"add_generation_prompt": False} if messages[-1]["role"] == "assistant" else {}
        reply = self.post("/tokenize", messages=messages, **replied, **template_fields(options))
        return tuple(reply["tokens"])

    def post(self, path: str, **body: Any) -> Any:
        return self.client.call(self.client.root + path, {"model": self.model, **body})


def template_fields(options: Mapping[str, Any]) -> dict[str, Any]:
    """`chat_options`, as the fields of a chat request."""
    rest = {name: value for name, value in options.items() if name != "tools"}
    fields = {"tools": options.get("tools"), "chat_template_kwargs": rest}
    return {name: value for name, value in fields.items() if value}


def real(log_probability: Any) -> float:
    """Servers write −9999 or less for a probability that is too small to hold."""
    is_number = type(log_probability) in (int, float)
    if not (is_number and log_probability <= 1e-3):  # rounding may pass 0 by a little
        shown = f"{log_probability:.3g}" if is_number else "no number"
        raise Outage(f"The server sent {shown} as a log-probability. {NOT_RAW}")
    return -math.inf if log_probability <= -9999 else min(float(log_probability), 0.0)


def check_total(log_probabilities: Iterable[float], least: float = 0) -> None:
    """Of tokens at one place. Logits that happen to be negative show here."""
    if not least <= (total := math.fsum(map(math.exp, log_probabilities))) <= 1.05:
        raise Outage(
            f"The probabilities that the server lists add up to {total:.3g}, so they are not the "
            f"raw ones. {NOT_RAW}"
        )
