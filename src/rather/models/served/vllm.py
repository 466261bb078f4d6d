"""vLLM's server, as of 0.35.0."""

from typing import Any

from rather.core.edits import Tokens
from rather.models.served.client import check_uncut
from rather.models.served.dialect import TOP, Dialect, Listing, real


class Vllm(Dialect):
    name = "vLLM"

    def score(self, prompt: Tokens, outcome: Tokens) -> list[Listing]:
        steps = self._complete(prompt + outcome, max_tokens=1, prompt_logprobs=1)["prompt_logprobs"]
        return [
            {int(id_): real(each["logprob"]) for id_, each in step.items()}
            for step in steps[len(prompt) :]
        ]

    def likeliest(self, prompt: Tokens) -> Listing:
        asked = {"max_tokens": 1, "logprobs": TOP, "return_tokens_as_token_ids": True}
        (listed,) = self._complete(prompt, **asked)["logprobs"]["top_logprobs"]
        return {int(name.removeprefix("token_id:")): real(each) for name, each in listed.items()}

    def write(self, prompt: Tokens, most: int) -> Tokens:
        choice = self._complete(prompt, max_tokens=most, return_token_ids=True)
        return tuple(choice["token_ids"][: -1 if choice["finish_reason"] == "stop" else None])

    def detokenise(self, ids: Tokens) -> str:
        return str(self.post("/detokenize", tokens=ids)["prompt"])

    def _complete(self, prompt: Tokens, **asked: Any) -> Any:
        self.client.count(len(prompt))
        # A checkpoint's own penalty would otherwise apply.
        plain = {"temperature": 0, "repetition_penalty": 1}
        reply = self.post("/v1/completions", prompt=prompt, **plain, **asked)
        self.client.check_author(reply)
        check_uncut(len(prompt), reply["usage"]["prompt_tokens"])
        return reply["choices"][0]
