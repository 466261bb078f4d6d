"""Servers over a tiny model, in the dialects of vLLM 0.35.0, SGLang 1.0.1 and OpenAI."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import torch

from tests import tiny

LIMIT = 100


class Refused(Exception):
    pass


class Fake:
    """`faults` happen to the next requests that run the model. `scored` counts those requests.

    A fault may be a function of the handler and the body, which gives what to send, if anything.
    """

    def __init__(self, owner):
        self.owner, self.faults, self.headers, self.scored = owner, [], [], 0
        self.network, self.tokenizer = tiny.parts("llama", "causal-lm")
        self.key, self.noise, self.processes, self.cuts = None, 0, False, False
        # What replies say of their author, the bodies that came, and what is added to each logit.
        self.author, self.bodies, self.shift = {"model": "tiny"}, [], None
        # The network behind the LoRA "tuned", and how a Mistral tokenizer decodes, if it is one.
        self.adapter, self.mistral = None, None
        self._lock = threading.Lock()

    def table(self, ids):
        """The log-probabilities after each token."""
        tuned = self.bodies[-1].get("lora_path" if self.owner == "sglang" else "model") == "tuned"
        with torch.no_grad():
            logits = (self.adapter if tuned else self.network)(torch.tensor([ids])).logits[0]
        if self.shift is not None:
            return logits + self.shift
        noise = torch.randn(logits.shape, generator=torch.Generator().manual_seed(self.scored))
        return (logits + self.noise * noise).log_softmax(-1)

    def greedy(self, ids, most):
        if len(ids) + most > LIMIT or (self.owner == "sglang" and len(ids) > LIMIT - 9):
            raise Refused(f"This model's maximum context length is {LIMIT} tokens.")
        new = []
        while len(new) < most and new[-1:] != [self.tokenizer.eos_token_id]:
            new.append(int(self.table(ids + new)[-1].argmax()))
        return new, "stop" if new[-1:] == [self.tokenizer.eos_token_id] else "length"

    def top(self, ids, count, temperature=0):
        row = self.table(ids)[-1]
        if self.processes:
            row = (row / max(temperature, 0.1)).log_softmax(-1)
        return list(zip(*(each.tolist() for each in row.topk(count)), strict=True))

    def chat(self, body):
        options = body.get("chat_template_kwargs", {})
        opening = body.get("add_generation_prompt", True)
        if self.owner == "sglang" and opening and "add_generation_prompt" in body:
            raise Refused("add_generation_prompt is supported only with a Jinja chat template.")
        if self.mistral:
            turns = ([3, *self.encode(m["content"], False), 1] for m in body["messages"])
            return [0, *(id_ for turn in turns for id_ in turn)]
        return self.tokenizer.apply_chat_template(
            body["messages"], tools=body.get("tools"), add_generation_prompt=opening, **options
        )["input_ids"]

    def encode(self, text, specials):
        if self.mistral:  # a control token's spelling is never that token
            backend = json.loads(self.tokenizer.backend_tokenizer.to_str())
            backend["added_tokens"] = []
            backend["model"]["vocab"][:4] = [[f"\0{n}", 0] for n in range(4)]
            plain = type(self.tokenizer.backend_tokenizer).from_str(json.dumps(backend))
            return plain.encode(text, add_special_tokens=specials).ids
        return self.tokenizer(text, add_special_tokens=specials).input_ids

    def decode(self, ids, skip):
        if self.mistral == "pieces" and not skip:
            return "".join(self.tokenizer.convert_ids_to_tokens(ids)).replace("\n", "<0x0A>")
        return self.tokenizer.decode(ids, skip_special_tokens=skip)

    def text(self, id_):
        return self.tokenizer.convert_ids_to_tokens(id_).replace("▁", " ")

    def reply(self, path, body):
        with self._lock:
            self.bodies.append(body)
            match path, self.owner:
                case "/v1/models", _:
                    card = {"id": "tiny", "owned_by": self.owner, "max_model_len": LIMIT}
                    tuned = card | {"id": "tuned", "parent": "tiny", "max_model_len": None}
                    return {"data": [card, tuned] if self.adapter else [card]}
                case "/server_info", "sglang":
                    return {"max_req_input_len": LIMIT - 9}  # as with three drafted tokens
                case "/tokenize", "vllm" | "sglang":
                    if "messages" in body:
                        return {"tokens": self.chat(body)}
                    return {"tokens": self.encode(body["prompt"], body["add_special_tokens"])}
                case "/detokenize", "vllm":
                    return {"prompt": self.decode(body["tokens"], False)}
                case "/detokenize", "sglang":
                    return {"text": self.decode(body["tokens"], body["skip_special_tokens"])}
                case "/v1/completions", "vllm":
                    return self.vllm(body["prompt"][-5 if self.cuts else 0 :], body)
                case "/generate", "sglang":
                    return self.sglang(body["input_ids"][-5 if self.cuts else 0 :], body)
                case _ if path.endswith("/chat/completions"):
                    return self.openai(self.chat(body)[-5 if self.cuts else 0 :], body)
        return None

    def vllm(self, ids, body):
        new, reason = self.greedy(ids, body["max_tokens"])
        choice = {
            "finish_reason": reason,
            "token_ids": new if body.get("return_token_ids") else None,
        }
        if body.get("prompt_logprobs"):
            steps = zip(self.table(ids), ids[1:], strict=False)
            choice["prompt_logprobs"] = [None] + [
                {str(n): {"logprob": float(row[n])} for n in (id_, int(row.argmax()))}
                for row, id_ in steps
            ]
        if body.get("logprobs"):
            listed = {f"token_id:{id_}": value for value, id_ in self.top(ids, body["logprobs"])}
            choice["logprobs"] = {"top_logprobs": [listed]}
        return {"choices": [choice], "usage": {"prompt_tokens": len(ids)}} | self.author

    def sglang(self, ids, body):
        new, reason = self.greedy(ids, body["sampling_params"]["max_new_tokens"])
        meta = {"prompt_tokens": len(ids), "finish_reason": {"type": reason}}
        if (start := body.get("logprob_start_len")) is not None:
            table = self.table(ids)
            meta["input_token_logprobs"] = [
                [None if n == start else float(table[n - 1, ids[n]]), ids[n], None]
                for n in range(start, len(ids))
            ]
        if count := body.get("top_logprobs_num"):
            meta["output_top_logprobs"] = [[[*each, None] for each in self.top(ids, count)]]
        return {"output_ids": new, "meta_info": meta | self.author}

    def openai(self, ids, body):
        new, _ = self.greedy(ids, body.get("max_tokens") or body["max_completion_tokens"])
        choice = {"message": {"content": "".join(map(self.text, new))}, "logprobs": None}
        if body.get("logprobs"):
            top = self.top(ids, body["top_logprobs"], body["temperature"])
            # OpenAI writes −9999 for what is too unlikely.
            listed = [
                {"token": self.text(id_), "logprob": value if n < 18 else -9999.0}
                for n, (value, id_) in enumerate(top)
            ]
            choice["logprobs"] = {"content": [{"top_logprobs": listed}]}
        return {"choices": [choice], "usage": {"prompt_tokens": len(ids)}} | self.author


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake, path = self.server.fake, urlsplit(self.path).path
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        fake.headers.append(key := self.headers.get("authorization"))
        scoring = path.endswith(("completions", "generate"))
        fake.scored += scoring
        fault = fake.faults.pop(0) if scoring and fake.faults else None
        if fake.key and key != f"Bearer {fake.key}":
            return self.send(401, {"error": {"message": f"Incorrect key {key}"}})
        if isinstance(fault, int):
            return self.send(fault, {"error": {"message": f"Busy, {key} {self.path}"}})
        if fault == "stall":
            return time.sleep(30)
        if callable(fault) and (sent := fault(self, body)):
            return self.send(*sent)
        try:
            reply = {"choices": [{"logprobs": None}]} if fault == "bare" else fake.reply(path, body)
        except Refused as error:
            return self.send(400, {"error": {"message": str(error)}})
        return self.send(200 if reply else 404, reply, cut=fault == "cut")

    do_GET = do_POST

    def send(self, status, reply, retry_after="0", cut=False):
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-length", len(data))
        self.send_header("retry-after", retry_after)
        self.send_header("location", "/elsewhere")
        self.end_headers()
        self.wfile.write(data[: 9 if cut else None])

    def log_message(self, *_):
        pass


@contextmanager
def serving(owner):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        server.fake = fake = Fake(owner)
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()
