"""Servers that echo keys, change their model, send nonsense or hang; and proxies."""

import base64
import html
import json
import logging
import signal
import socket
import string
import threading
import time
import traceback
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rather
from rather.core import progress
from rather.core.errors import Outage, RatherError
from rather.models.served import client, transport
from tests.served import fakes

ASKED = {"input": "the dog is", "fact": "here", "foil": "not"}
KEY = "sk-Zq81/xv77+Wk42=="
SPELLINGS = [
    lambda text: quote(text, safe=""),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: json.dumps(text).replace("/", "\\/"),
    lambda text: "".join(f"\\u{ord(letter):04X}" for letter in text),
    lambda text: html.escape(text).replace("/", "&#x2F;"),
    quote_plus,
    repr,
]


@given(
    st.text(string.ascii_letters + string.digits + "/+=-_.~'\"<", max_size=30),
    st.lists(st.sampled_from(SPELLINGS), max_size=3),
)
def test_no_spelling_of_a_key_survives(middle, spellings):
    echo = key = f"sk-Zq{middle}81"
    for spell in spellings:
        echo = spell(echo)
    assert client.without([key], f"Bad path /v1?key={echo} here") == "Bad path … here"


def test_a_part_of_a_key_is_hidden_and_other_words_are_not():
    assert client.without([KEY], f"Bad {unquote_plus(KEY)} or {KEY[:14]}...") == "Bad … … or …"
    said = "A prompt is required"
    assert client.without(["sk-no-key-required", "a", ""], said) == said


@pytest.mark.parametrize("spell", [str, lambda path: unquote(path).replace("/", "\\/")])
@pytest.mark.slow
def test_an_echoed_key_reaches_no_output(vllm, cli, caplog, tmp_path, spell):
    def echo(handler, body):
        if len(body["prompt"]) > 15:
            return 400, f'{{"detail": "No route {spell(handler.path)}"}}'.encode()
        return None

    caplog.set_level(logging.DEBUG)
    url, long = f"{vllm.url}?key={quote(KEY, safe='')}", "the dog " * 9
    vllm.faults = ["cut", 503, *[echo] * 999]
    (data := tmp_path / "rows.txt").write_text(f"the dog\n{long}\nthe cat")
    ran = cli("run", url, data, "--out", tmp_path / "run")
    shown = [*ran[1:], *(f.read_text(errors="replace") for f in tmp_path.rglob("*") if f.is_file())]
    with pytest.raises(RatherError, match="No route …") as raised:
        rather.connect(url).candidates(long)
    shown += [*traceback.format_exception(raised.value), caplog.text]
    assert ran.code == 0 and not [p for p in ("Zq81", "xv77", "Wk42") if p in "".join(shown)]


@pytest.mark.parametrize(
    ("owner", "field"),
    [("vllm", "model"), ("sglang", "weight_version"), ("system", "model"), ("system", "provider")],
)
def test_a_reply_from_another_model_stops_everything(owner, field):
    with fakes.serving(owner) as fake:
        fake.author = {field: "old"}
        served = rather.connect(fake.url)
        fake.author, before = {field: "new"}, fake.scored
        with pytest.raises(Outage, match="from 'old' to 'new'"):
            served.candidates("the dog")
        assert fake.scored == before + 1


@pytest.mark.parametrize("owner", ["vllm", "sglang", "system"])
@pytest.mark.parametrize("number", [float("nan"), None, 5, float("inf"), "-1", 0.0])
def test_what_is_no_log_probability_is_the_servers_error(owner, number):
    def spoilt(handler, body):
        text = json.dumps(fake.reply(handler.path, body))
        return 200, json.loads(text, parse_float=lambda _: number)

    with fakes.serving(owner) as fake:
        served = rather.connect(fake.url)
        fake.faults = [spoilt] * 999
        with pytest.raises(Outage, match=r"as a log-probability|add up to"):
            served.explain("the dog is")


@pytest.mark.parametrize("shift", [0, -100])
def test_logits_are_not_taken_for_log_probabilities(vllm, shift):
    vllm.shift = shift
    with pytest.raises(Outage, match="logprobs-mode"):
        rather.connect(vllm.url)


@pytest.mark.slow
def test_one_interrupt_ends_a_wait_that_says_what_it_is_for(vllm, monkeypatch, caplog):
    served, start = rather.connect(vllm.url), time.monotonic()
    monkeypatch.setattr(transport, "LONG_WAIT", 0.2)
    monkeypatch.setattr(progress._LOG, "last", -1e9)
    vllm.faults = [None, None, *["stall"] * 99]
    threading.Timer(1.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        served.explain(**ASKED)
    assert time.monotonic() - start < 10
    assert caplog.messages == [f"Waiting up to 300 s for {vllm.url} to answer…"]


def test_the_command_takes_a_timeout_and_extra_fields(vllm, cli):
    vllm.faults = [None, "stall"]
    ran = cli("explain", vllm.url, "the dog", "--timeout", 1, "--extra-body", '{"priority": 1}')
    assert ran.code == 2 and "in 1 s" in ran.err and "--timeout" in ran.err
    assert vllm.bodies[-1]["priority"] == 1


@pytest.mark.parametrize(
    "option",
    [{"timeout": 0}, {"timeout": "5"}, {"extra_body": "{}"}, {"extra_body": {"temperature": 2}}],
)
def test_a_bad_option_is_named(vllm, option):
    with pytest.raises(RatherError, match=f"`{next(iter(option))}`"):
        rather.connect(vllm.url, **option)


@pytest.fixture
def proxy(monkeypatch):
    """A mock that answers for any host by itself. Whatever name is looked up, it is loopback."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: look_up("127.0.0.1", *rest))
    with fakes.serving("vllm") as fake:
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv(name.upper(), fake.url.replace("//", "//ann:hunter%402@"))
        monkeypatch.delenv("NO_PROXY")
        yield fake


def test_the_proxy_is_used_but_for_loopback_and_no_proxy(proxy, vllm, monkeypatch):
    named = vllm.url.replace("127.0.0.1", "model.test")
    assert rather.connect(named).candidates("the dog") and proxy.scored and not vllm.headers
    proxy.headers.clear()
    for url in (vllm.url, vllm.url.replace("127.0.0.1", "localhost")):
        rather.connect(url)
    monkeypatch.setenv("NO_PROXY", "other.test, model.test")
    rather.connect(named)
    assert vllm.scored and not proxy.headers


def test_https_is_tunnelled_and_the_proxy_sees_no_key(proxy, vllm, monkeypatch):
    seen, url = [], vllm.url.replace("http://127.0.0.1", "https://model.test")

    def refuse(handler):
        seen.append(f"{handler.path}\n{handler.headers}")
        handler.send(407, {})

    monkeypatch.setattr(fakes.Handler, "do_CONNECT", refuse, raising=False)
    with pytest.raises(Outage, match=r"through the proxy 127\.0\.0\.1") as raised:
        rather.connect(f"{url}?key=opensesame", api_key=KEY)
    assert (
        seen[0].startswith("model.test:") and base64.b64encode(b"ann:hunter@2").decode() in seen[0]
    )
    assert KEY not in seen[0] and "opensesame" not in seen[0] and "hunter" not in str(raised.value)
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("http", "socks5"))
    with pytest.raises(RatherError, match="HTTPS_PROXY must look like"):
        rather.connect(url)
