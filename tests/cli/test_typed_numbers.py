"""On the command line, too, a number is the word."""

import json

import pytest

from tests import tiny


@pytest.mark.parametrize(("at", "word"), [("3", "3"), ("2020", "2020"), ("@3", "Jordan")])
def test_a_tagger_is_asked_about_the_word(cli, at, word, tmp_path):
    tagger = tiny.save(tmp_path, "bert", "token-classifier")
    ran = cli("explain", tagger, "He had 3 Jordan goals in 2020", "--at", at, "--json", "--no-flip")
    assert json.loads(ran.out)["asked"][0]["text"] == word
