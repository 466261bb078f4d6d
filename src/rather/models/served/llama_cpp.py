"""llama.cpp's server, as of b9222. It ignores `echo`, so each token is forced in turn."""

import functools
from collections.abc import Mapping
from typing import Any

from rather.core.edits import Tokens
from rather.models.served.client import Client, check_uncut
from rather.models.served.dialect import TOP, Dialect, Listing, Messages, real, template_fields

# A long list costs less than a second request, and most foils are in it.
_LISTED, _WHOLE_VOCABULARY = 1000, 1 << 20


class LlamaCpp(Dialect):
    name = "llama.cpp"
    # Each slot has a cache of its own, so requests at once would compute their prefix again.
    workers = 1
    stepwise = True

    def __init__(self, client: Client, card: Mapping[str, Any]) -> None:
        super().__init__(client, card)
        properties = client.call(f"{client.root}/props", model=self.model)  # a router has several
        self.limit = properties["default_generation_settings"]["n_ctx"] - 2
        self.start, self.end = properties.get("bos_token", ""), properties.get("eos_token", "")
        self._letter = self.tokenise("a", specials=False)[0]
        self._is_whole = functools.cache(lambda token: "\ufffd" not in self.detokenise((token,)))

    def score(self, prompt: Tokens, outcome: Tokens) -> list[Listing]:
        (token,) = outcome
        # The server cannot write a part of a character, so such a token is looked up in a list.
        found = self._next(prompt, token if self._is_whole(token) else self._letter, _LISTED)
        return [found if token in found else self._next(prompt, self._letter, _WHOLE_VOCABULARY)]

    def likeliest(self, prompt: Tokens) -> Listing:
        found = self._next(prompt, self._letter, TOP)
        return dict(sorted(found.items(), key=lambda each: -each[1])[:TOP])

    def write(self, prompt: Tokens, most: int) -> Tokens:
        reply = self._complete(prompt, n_predict=most, return_tokens=True)
        return tuple(reply["tokens"][: -1 if reply["stop_type"] == "eos" else None])

    def tokenise(self, text: str, specials: bool) -> Tokens:
        return tuple(self.post("/tokenize", content=text, add_special=specials)["tokens"])

    def detokenise(self, ids: Tokens) -> str:
        return str(self.post("/detokenize", tokens=ids)["content"])

    def is_control(self, id_: int, spelling: str) -> bool:
        return id_ not in self.post("/tokenize", content=spelling, parse_special=False)["tokens"]

    def render(self, messages: Messages, options: Mapping[str, Any]) -> str:
        prompt: str = self.post("/apply-template", messages=messages, **template_fields(options))[
            "prompt"
        ]
        # It leaves a start token out of the text wherever it would add one as a token.
        added = self.detokenise(self.tokenise("", specials=True))
        return prompt if prompt.startswith(added) else added + prompt

    def _next(self, prompt: Tokens, forced: int, count: int) -> Listing:
        # The bias decides what is written. What is reported is from before it.
        reply = self._complete(prompt, n_predict=1, n_probs=count, logit_bias=[[forced, 1000]])
        written = reply["completion_probabilities"]
        listed = (each for own in written for each in (*own["top_logprobs"], own))
        return {each["id"]: real(each["logprob"]) for each in listed}

    def _complete(self, prompt: Tokens, **asked: Any) -> Any:
        self.client.count(len(prompt))
        plain = {"temperature": 0, "samplers": ["temperature"], "post_sampling_probs": False}
        reply = self.post("/completion", prompt=prompt, cache_prompt=True, **plain, **asked)
        self.client.check_author(reply)
        check_uncut(len(prompt), reply["tokens_evaluated"])
        return reply
