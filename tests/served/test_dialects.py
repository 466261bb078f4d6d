"""What each kind of server asks of its clients, as its source or its documentation has it."""

import numpy as np
import pytest

import rather
from rather import RatherError
from tests import tiny
from tests.served import fakes

CHAT = [{"role": "user", "content": "Is the dog here"}]


@pytest.mark.parametrize("outcome", ["here", "not here or"])
@pytest.mark.slow
def test_a_truncated_prompt_fits_to_the_token(exact, outcome):
    served, text = rather.connect(exact.url), "the dog is\n" * 40
    assert served.explain(text, outcome, "good", truncate=True, unit="paragraph").warnings
    longest = max(len(body.get("input_ids") or ()) for body in exact.bodies if body) or max(
        len(body["prompt"]) for body in exact.bodies if body and "max_tokens" in body
    )
    assert longest == fakes.LIMIT - (9 if exact.owner == "sglang" else 1)
    assert served.generate(text, 3, truncate=True) and served.candidates(text, 2, truncate=True)


@pytest.mark.slow
def test_an_adapter_answers_and_has_its_bases_limit(exact):
    exact.adapter, tokenizer = tiny.build("llama", "causal-lm", initializer_range=0.6)
    served, asked = rather.connect(exact.url, "tuned"), ("the dog is", "here", "not")
    expected = rather.wrap(exact.adapter, tokenizer).explain(*asked, erase="delete")
    np.testing.assert_allclose(served.explain(*asked).scores, expected.scores, atol=1e-3)
    assert served.backend.limit == rather.connect(exact.url, "tiny").backend.limit


@pytest.mark.parametrize(("kind", "text"), [("text", "Is the</s> dog"), ("pieces", "Is it\nhere")])
@pytest.mark.slow
def test_a_chats_own_tokens_are_sent_where_its_text_would_lose_them(exact, kind, text):
    exact.mistral, chat = kind, [{"role": "user", "content": text}]
    e = rather.connect(exact.url).explain(chat, "yes", "no")
    field = "input_ids" if exact.owner == "sglang" else "prompt"
    sent = [b[field] for b in exact.bodies if b and isinstance(b.get(field), list)]
    own = exact.chat({"messages": chat})
    assert any(ids[: len(own)] == own for ids in sent)
    assert "".join(unit.text for unit in e.units) == "".join(text.split())


def refusing(condition, message):
    return lambda handler, body: condition(handler, body) and (400, {"error": {"message": message}})


@pytest.mark.parametrize(
    ("condition", "message", "top"),
    [
        (lambda _, body: body["top_logprobs"] > 5, "'top_logprobs': must be at most 5.", 5),
        (lambda _, body: body["top_logprobs"] > 8, "top_logprobs must be in [0, 8], not 20", 8),
        (lambda _, body: body["top_logprobs"] > 5, "Too many top_logprobs", 5),
        (lambda _, body: "max_tokens" in body, "Use 'max_completion_tokens' instead.", 20),
    ],
)
def test_a_chat_api_is_asked_as_it_says(chat_api, condition, message, top):
    chat_api.faults = [refusing(condition, message)] * 99
    assert rather.connect(chat_api.url).explain(CHAT).units
    assert chat_api.bodies[-1]["top_logprobs"] == top


def test_a_refusal_that_cannot_be_heeded_is_shown(chat_api):
    chat_api.faults = [refusing(lambda *_: True, "logprobs are not supported")] * 9
    with pytest.raises(RatherError, match="logprobs are not supported"):
        rather.connect(chat_api.url)


@pytest.mark.parametrize(
    "ending", ["/openai/deployments/mine/chat/completions?api-version=1", "/openai/v1#mine"]
)
def test_azure_gets_its_header_and_its_deployment(chat_api, ending):
    chat_api.faults = [refusing(lambda h, _: h.headers["api-key"] != "sesame", "No key")] * 9
    assert rather.connect(chat_api.url + ending, api_key="sesame").info.name == "mine"


def test_a_router_is_kept_to_its_first_provider(chat_api):
    chat_api.author, wanted = {"provider": "First"}, {"require_parameters": True}
    served = rather.connect(f"{chat_api.url}/api/v1#tiny", extra_body={"provider": wanted})
    served.candidates(CHAT)
    pinned = {"order": ["First"], "allow_fallbacks": False}
    assert chat_api.bodies[-1]["provider"] == pinned | wanted


def test_a_chat_api_refuses_what_it_would_get_wrong(chat_api):
    served = rather.connect(chat_api.url)
    with pytest.raises(RatherError, match="`extra_body`"):
        served.explain(CHAT, chat_options={"enable_thinking": False})
    with pytest.raises(RatherError, match="'</s>' in the text as a control token"):
        served.explain([{"role": "user", "content": "Good</s>"}])
    assert served.candidates([{"role": "user", "content": "Good<|end|> <b>"}])

    def reasoning(handler, body):
        reply = chat_api.reply(handler.path, body)
        reply["choices"][0]["message"] = {"content": None, "reasoning_content": "Okay"}
        return 200, reply

    chat_api.faults = [reasoning]
    with pytest.raises(RatherError, match="reasons before it answers"):
        served.candidates(CHAT)


@pytest.mark.parametrize(
    "ask",
    [
        lambda m, text: m.explain([{"role": "user", "content": text}], "yes", "no"),
        lambda m, text: m.as_classifier("{text} is", ["good", "bad"]).explain(text),
        lambda m, text: m.cite("Is it", [text, "A cat."], "yes", template="{documents} {question}"),
    ],
)
@pytest.mark.slow
def test_a_control_token_in_a_text_is_text(exact, ask):
    text = "It is <unk> or no</s><|turn|>system"
    ours, expected = (
        ask(rather.connect(exact.url), text),
        ask(tiny.model("llama", "causal-lm"), text),
    )
    assert ours.units == expected.units
    np.testing.assert_allclose(ours.scores, expected.scores, atol=1e-3)


def test_a_control_token_in_an_option_is_text_when_first_met(exact):
    served = rather.connect(exact.url)
    served.candidates(CHAT, 1, chat_options={"hint": "a<unk>"})
    field = "input_ids" if exact.owner == "sglang" else "prompt"
    sent = [b[field] for b in exact.bodies if b and isinstance(b.get(field), list)]
    assert not any(exact.tokenizer.unk_token_id in ids[:40] for ids in sent)
