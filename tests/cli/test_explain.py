import http.server
import json
import os
import subprocess
import sys
import threading

import pytest

import rather
from tests import tiny
from tests.cases import assert_close


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lm")
    return tiny.save(folder, "llama", "causal-lm", max_position_embeddings=512)


@pytest.fixture(scope="module")
def nli(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("nli"), "bert", "classifier")


def in_a_process(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_json_is_the_librarys_result(cli, nli):
    flags = [
        "--foil",
        "Neutral",
        "--fact",
        "0",
        "--erase",
        "zero",
        "--ngrams",
        "2",
        "--segment",
        "1",
    ]
    ran = cli("explain", nli, "a dog", "the cat is", *flags, "--no-flip", "--json")
    e = rather.load(nli).explain(
        ("a dog", "the cat is"), 0, "neutral", erase="zero", ngrams=2, segment=1
    )
    assert ran.code == 0
    assert json.loads(ran.out) == e.to_dict()


@pytest.mark.slow
def test_show_reopens_it_and_writes_files(cli, lm, tmp_path):
    question = [
        "explain",
        lm,
        "the big dog",
        "--fact",
        "is",
        "--foil",
        "are",
        "--foil",
        "quiz",
        "--plain",
    ]
    (tmp_path / "e.json").write_text(cli(*question, "--json").out)
    stacked = rather.read(tmp_path / "e.json").explanations
    assert [(e.foil, e.settings.contrastive, bool(e.flip)) for e in stacked] == [
        ("are", True, True),
        ("quiz", True, True),
        ("are", False, False),
    ]
    files = ["--html", tmp_path / "e.html", "--plot", tmp_path / "e.png"]
    assert cli("show", tmp_path / "e.json", *files).out == cli(*question).out
    assert "favours" in (tmp_path / "e.html").read_text()
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")


def test_warnings_go_to_standard_error_and_text_stays_text(cli, lm):
    ran = cli("explain", lm, "\x1b[31m [bold]dog", "--fact", "quiz\x1b[2J", "--foil", "jam jam")
    assert ran.code == 0
    assert "very unlikely" in ran.err
    assert "very unlikely" not in ran.out
    assert "\x1b" not in ran.out + ran.err


def test_chat_flags(cli, lm, tmp_path):
    chat = [{"role": "system", "content": "Be good"}, {"role": "user", "content": "a dog"}]
    (tmp_path / "chat.json").write_text(json.dumps(chat), "utf-16")
    expected = rather.load(lm).explain(chat, "Y", "N", chat_options={"hint": "cat"})
    rest = ["--fact", "Y", "--foil", "N", "--chat-options", '{"hint": "cat"}', "--json"]
    for way in (["-", "--system", "Be good"], ["--messages", tmp_path / "chat.json"]):
        result = json.loads(cli("explain", lm, *way, *rest, stdin=b"\xef\xbb\xbfa dog\r\n").out)
        assert result["prompt"] == expected.prompt
        assert_close(result["scores"], expected.scores)


def test_a_template_makes_a_classifier(cli, lm):
    flags = ["--template", r"Review: {text}\nSentiment:", "--labels", "positive, negative"]
    result = json.loads(cli("explain", lm, "a film", *flags, "--json").out)
    assert result["prompt"] == "Review: a film\nSentiment:"
    assert {result["fact"], result["foil"]} == {"positive", "negative"}


def test_generate_then_ask_about_a_word(cli, lm):
    question = ["explain", lm, "the dog", "--max-new-tokens", "8", "--json"]
    written = json.loads(cli(*question, "--generate").out)
    assert written["answer"] == rather.load(lm).generate("the dog", 8)
    result = json.loads(cli(*question, "--word", "@1", "--foil", "quiz").out)
    assert result["fact"].strip() == written["words"][1]
    assert result["segments"][1]["text"].strip() == written["words"][0]


def test_long_input_goes_coarse_to_fine_and_says_so(cli, lm):
    ran = cli("explain", lm, "the dog is here. " * 50, "--fact", "a", "--foil", "the", "--json")
    result = json.loads(ran.out)
    assert len(result["units"]) < result["settings"]["budget"] == 60
    assert result["flip"] is None
    assert "--budget 251 scores every unit" in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([""], "empty"),
        ([], "TEXT"),
        (["a", "--fact", "nuetral"], "Did you mean 'neutral'"),
        (["a", "--method", "lime"], "Unknown method"),
        (["a", "--chat-options", "{"], "must be JSON"),
        (["a", "--generate"], "writes text"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(cli, nli, flags, message):
    ran = cli("explain", nli, *flags)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err.splitlines()[-1]
    assert "Traceback" not in ran.err


@pytest.mark.slow
def test_a_misspelt_model_and_no_network(tmp_path):
    class NothingHere(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_GET = do_HEAD

    code = "from rather.cli import main; main(['explain', 'nobody/gpt-22', 'a dog'])"
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), NothingHere) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        place = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        misspelt = in_a_process(code, HF_HUB_OFFLINE="0", **place)
        hub.shutdown()
    impatient = "import time; time.sleep = lambda seconds: None\n"  # the hub's client retries
    unreachable = in_a_process(impatient + code, HF_HUB_OFFLINE="0", **place)
    for ran, fix in ((misspelt, "Check the spelling"), (unreachable, "Go online")):
        assert ran.returncode == 2
        (line,) = ran.stderr.splitlines()
        assert fix in line


@pytest.mark.slow
def test_help_and_show_import_no_torch(tmp_path):
    tiny.model("bert", "classifier").explain("a dog").save(tmp_path / "e.json")
    ran = in_a_process(
        "import sys; from rather.cli import application\n"
        f"saved = {str(tmp_path / 'e.json')!r}\n"
        "for words in (['--help'], ['explain', '--help'], ['show', saved]):\n"
        "    application(words)(words, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules or 'transformers' in sys.modules)"
    )
    assert ran.returncode == 0
    assert "--foil" in ran.stdout
    assert "rather than" in ran.stdout
