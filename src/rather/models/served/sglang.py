"""SGLang's server, as of 1.0.1."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rather.core.edits import Tokens
from rather.models.served.client import Client, NotFound, check_uncut
from rather.models.served.dialect import TOP, Dialect, Listing, real


class SGLang(Dialect):
    name = "SGLang"

    def __init__(self, client: Client, card: Mapping[str, Any]) -> None:
        super().__init__(client, card)
        # Its own route takes no model's name. Without this, an adapter's base would answer.
        self._adapter = {"lora_path": self.model} if card.get("parent") else {}
        # It keeps six positions back, and more if its cache is small or it drafts tokens.
        longest = (length := card.get("max_model_len")) and length - 6
        with suppress(NotFound):
            longest = client.call(f"{client.root}/server_info").get("max_req_input_len", longest)
        self.limit = longest and longest - 1

    def score(self, prompt: Tokens, outcome: Tokens) -> list[Listing]:
        # The token at `logprob_start_len` gets no number, and all before it come from the cache.
        asked = {"return_logprob": True, "logprob_start_len": len(prompt) - 1}
        steps = self._generate(prompt + outcome, 0, **asked)["meta_info"]["input_token_logprobs"]
        return [{id_: real(value)} for value, id_, _ in steps[-len(outcome) :]]

    def likeliest(self, prompt: Tokens) -> Listing:
        reply = self._generate(prompt, 1, return_logprob=True, top_logprobs_num=TOP)
        (listed,) = reply["meta_info"]["output_top_logprobs"]
        return {id_: real(value) for value, id_, _ in listed}

    def write(self, prompt: Tokens, most: int) -> Tokens:
        reply = self._generate(prompt, most)
        stopped = reply["meta_info"]["finish_reason"]["type"] == "stop"
        return tuple(reply["output_ids"][: -1 if stopped else None])

    def detokenise(self, ids: Tokens) -> str:
        return str(self.post("/detokenize", tokens=ids, skip_special_tokens=False)["text"])

    def is_control(self, id_: int, spelling: str) -> bool:
        return not self.post("/detokenize", tokens=[id_], skip_special_tokens=True)["text"]

    def _generate(self, prompt: Tokens, most: int, **asked: Any) -> Any:
        self.client.count(len(prompt))
        plain = {"max_new_tokens": most, "temperature": 0, "repetition_penalty": 1}
        body = {"input_ids": prompt, "sampling_params": plain, **self._adapter, **asked}
        reply = self.client.call(f"{self.client.root}/generate", body)
        self.client.check_author(reply["meta_info"])
        check_uncut(len(prompt), reply["meta_info"]["prompt_tokens"])
        return reply
