"""Against the real Ollama, with a small model that is made here."""

import shutil

import pytest

import rather
from rather import RatherError
from tests.served import real

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not on the PATH"),
]
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Is snow hot?"}]
TURNS = "{{ range .Messages }}<|im_start|>{{ .Role }}\n%s{{ .Content }}<|im_end|>\n{{ end }}"
PLAIN = TURNS % "" + "<|im_start|>assistant\n"
THINKER = (
    TURNS % "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
    + "<|im_start|>assistant\n<think>{{ if not .Think }}\n\n</think>\n\n{{ end }}"
)


@pytest.fixture(scope="module")
def url(small_gguf, tmp_path_factory):
    recipe = f'FROM {small_gguf}\nPARAMETER num_thread 1\nTEMPLATE """%s"""'
    home = tmp_path_factory.mktemp("ollama")
    with real.ollama(home, plain=recipe % PLAIN, thinker=recipe % THINKER) as url:
        yield url


@pytest.fixture(scope="module")
def local():
    return rather.wrap(*real.small())


@pytest.mark.parametrize("asked", ["Name any animal.", CHAT])
def test_its_bounds_hold_the_exact_scores(url, local, asked):
    """After the first, the likeliest token is half a character, which brings no list."""
    served = rather.connect(url, "plain")
    fact, foil = [word.text for word in served.candidates(asked, 9) if word.text.strip().isalpha()][
        :2
    ]
    e, exact = served.explain(asked, fact, foil), local.explain(asked, fact, foil, erase="delete")
    assert e.margin == pytest.approx(exact.margin, abs=0.05) and e.units == exact.units
    assert (e.low - 0.05 <= exact.scores).all() and (exact.scores <= e.high + 0.05).all()


def test_the_answer_is_scored_and_never_the_reasoning(url, local):
    served = rather.connect(url, "thinker")
    written_out = local.explain(CHAT, "a", "b").prompt + "<think>\n\n</think>\n\n"
    expected = rather.connect(url, "plain").candidates(written_out, 3, exact=True)
    for options in ({}, {"enable_thinking": False}):
        listed = served.candidates(CHAT, 3, chat_options=options)
        assert [word.text for word in listed] == [word.text for word in expected]
    with pytest.raises(RatherError, match="reasons before it answers"):
        served.candidates(CHAT, chat_options={"enable_thinking": True})


def test_what_it_would_drop_or_misread_is_refused(url):
    served = rather.connect(url, "plain")
    with pytest.raises(RatherError, match="cannot give 'documents'"):
        served.candidates(CHAT, chat_options={"documents": [{"text": "Snow is cold."}]})
    with pytest.raises(RatherError, match="as a control token"):
        served.candidates("Good film<|endoftext|>", chat=True)
    assert served.candidates("Good film<|nothing|>", chat=True)
    assert served.candidates("A prompt written out whole<|endoftext|>")
    with pytest.raises(RatherError, match="context length"):
        served.candidates("word " * 600)
    roomy = rather.connect(url, "plain", extra_body={"options": {"num_ctx": 1024}})
    assert roomy.candidates("word " * 600)
