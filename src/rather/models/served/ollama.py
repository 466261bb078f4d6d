"""Ollama, as of 0.24.0, through its own API, which can be told not to cut a prompt."""

from collections.abc import Mapping
from typing import Any

from rather.core.errors import RatherError
from rather.models.abilities import Written
from rather.models.served.chat_api import ChatApi, Request, Step, step
from rather.models.served.dialect import TOP

# Its templates take no other variables, and it drops any field that it does not know.
_FIELDS = {"tools": "tools"} | dict.fromkeys(
    ("think", "thinking", "enable_thinking", "reasoning_effort"), "think"
)
_DRAWS = 6


class Ollama(ChatApi):
    name = "Ollama"
    workers = 1
    continues = True
    how_not_to_think = "Leave thinking off in `chat_options`"

    def fields(self, options: Mapping[str, Any]) -> dict[str, Any]:
        for name in options.keys() - _FIELDS.keys():
            raise RatherError(
                f"Ollama cannot give {name!r} in `chat_options` to a template. Leave it out, or "
                "use llama.cpp, vLLM or SGLang."
            )
        return {"think": False} | {_FIELDS[name]: value for name, value in options.items()}

    def first(self, request: Request, temperature: float = 1) -> Step:
        reply = self._reply(request, 1, top_k=1, temperature=temperature)
        # It gives no list with a token that it holds back: an end token, half a character or a
        # tag. The list is from before sampling, so any other token will bring it.
        for seed in range(1, _DRAWS + 1):
            if reply.get("logprobs"):
                break
            reply = self._reply(request, 1, top_k=1000, top_p=1, temperature=100, seed=seed)
        return step(reply.get("logprobs"), reply.get("message", {}), reply["prompt_eval_count"])

    def write(self, request: Request, most: int) -> Written:
        reply = self._reply(request, most, temperature=0)
        text = reply["message"]["content"] if request.messages else reply["response"]
        return Written(text, reply.get("done_reason") == "length")

    def _reply(self, request: Request, most: int, **sampling: Any) -> Any:
        body = {"model": self.model, "stream": False, "truncate": False, "shift": False}
        body |= {"logprobs": True, "top_logprobs": TOP}
        body["options"] = {"num_predict": most, "repeat_penalty": 1, **sampling}
        if request.messages:
            body |= {"messages": request.messages, **self.fields(request.options)}
        else:
            body |= {"prompt": request.text, "raw": True}
        route = "/api/chat" if request.messages else "/api/generate"
        reply = self.client.call(self.client.root + route, body)
        self.client.check_author(reply)
        self.client.count(reply.get("prompt_eval_count", 0))
        return reply
