"""Failures give a retry or a clear error, nothing is lost, and secrets stay secret."""

import time
import traceback

import pytest

import rather
from rather import RatherError
from rather.core.errors import Outage
from rather.explorer.serve import build
from tests import tiny

ASKED = {"input": "the dog is", "fact": "here", "foil": "not"}
ROWS = [f"the {word} is" for word in tiny.WORDS[:12]]
KEY = "sk-very-secret"


@pytest.mark.parametrize("fault", [429, 500, 503, 529, "cut"])
@pytest.mark.slow
def test_a_passing_fault_is_retried(vllm, fault):
    served = rather.connect(vllm.url)
    expected, vllm.faults = served.explain(**ASKED), [fault]
    assert served.explain(**ASKED) == expected and not vllm.faults


@pytest.mark.parametrize(
    ("header", "least"),
    [("1.5", 1.5), ("soon", 0), ("nan", 0), ("Sun, 06 Nov 1994 08:49:37 GMT", 0)],
)
def test_retry_after_is_heeded_in_any_form(vllm, header, least):
    served = rather.connect(vllm.url)
    vllm.faults, start = [lambda *_: (429, {}, header)], time.monotonic()
    assert served.candidates("the dog") and not vllm.faults
    assert time.monotonic() - start >= least


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (500, "answered 500"),
        (307, "redirects"),
        ("stall", "stopped answering"),
        (lambda *_: (429, {}, "3600"), "answered 429"),
        (lambda *_: (200, {"error": {"message": "No capacity"}}), "failed: No capacity"),
        ("cut", "broke off"),
        ("bare", "no log-probabilities"),
    ],
)
def test_a_lasting_fault_is_named(vllm, fault, message):
    vllm.faults = [fault] * 99
    with pytest.raises(Outage, match=message):
        rather.connect(vllm.url, timeout=1 if fault == "stall" else 60)


def test_a_prompt_that_is_too_long_or_cut(exact, chat_api):
    for fake in (exact, chat_api):
        served = rather.connect(fake.url)
        with pytest.raises(RatherError, match=r"takes 9[08]|is 100 tokens"):
            served.candidates("dog " * 200)
        fake.cuts = True
        with pytest.raises(RatherError, match="The server read"):
            served.candidates("dog " * 20)


def test_only_our_own_variable_gives_the_key(vllm, monkeypatch):
    vllm.key = KEY
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(RatherError, match="RATHER_API_KEY"):
        rather.connect(vllm.url)
    assert vllm.headers == [None]
    monkeypatch.setenv("RATHER_API_KEY", f"{KEY}\n")
    assert rather.connect(vllm.url).info.name == "tiny"


def test_no_secret_is_stored_or_shown(vllm, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("RATHER_API_KEY", KEY)
    url = vllm.url.replace("//", "//ann:hunter2@") + "?key=opensesame#tiny"
    (data := tmp_path / "rows.txt").write_text("\n".join(ROWS[:2]))
    ran = cli("run", url, data, "--out", tmp_path / "run")
    assert ran.code == 0 and "The server will get up to about" in ran.err
    shown = [*ran[1:], (tmp_path / "run/manifest.json").read_text()]
    shown += [str(each.to_dict()) for each in rather.read_run(tmp_path / "run")]
    for vllm.faults in ([500] * 9, ["cut"] * 9, [401]):
        with pytest.raises(RatherError) as raised:
            rather.connect(url)
        shown += traceback.format_exception(raised.value)
    assert not [word for word in (KEY, "hunter2", "opensesame") if word in "".join(shown)]


@pytest.mark.slow
def test_a_dying_server_loses_nothing_and_another_model_is_refused(vllm, tmp_path):
    job = {"data": ROWS, "out": tmp_path, "fact": "here", "foil": "not", "part_size": 2}
    served = rather.connect(vllm.url)
    vllm.faults = [None] * (spent(vllm, served, job, tmp_path / "whole") - 30) + [500] * 999
    with pytest.raises(RatherError, match="answered 500"):
        rather.run(served, **job | {"out": tmp_path / "run"})
    assert 0 < len(list(rather.read_run(tmp_path / "run", partial=True))) < len(ROWS)

    vllm.faults, weights = [], vllm.network
    vllm.network = tiny.build("llama", "causal-lm", initializer_range=0.6)[0]
    with pytest.raises(RatherError, match="answers have changed"):
        rather.run(vllm.url, **job | {"out": tmp_path / "run"})
    vllm.network = weights
    resumed = rather.run(vllm.url, **job | {"out": tmp_path / "run"})
    assert list(resumed) == list(rather.read_run(tmp_path / "whole"))

    asked, notes = len(vllm.headers), []
    build(tmp_path / "run", load=None, note=notes.append)
    assert len(vllm.headers) == asked and "Give its URL" in notes[-1]


def spent(fake, served, job, out):
    before = fake.scored
    rather.run(served, **job | {"out": out})
    return fake.scored - before


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8080", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x", None]
)
def test_a_bad_url(url):
    with pytest.raises(RatherError, match="must look like"):
        rather.connect(url)


def test_what_needs_weights_is_refused_with_the_reason(vllm):
    served = rather.load(vllm.url)
    with pytest.raises(RatherError, match="no gradients"):
        served.explain(**ASKED, method="gradient-norm")
    with pytest.raises(RatherError, match="no hidden state"):
        rather.hidden_states(served.as_classifier("{text} is", ["good", "bad"]), ROWS)
    with pytest.raises(RatherError, match="needs the weights"):
        rather.confusable(served, ROWS)
    with pytest.raises(RatherError, match="Unknown model 'other'"):
        rather.connect(vllm.url, "other")
