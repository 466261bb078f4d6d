"""A number that the user typed is a word or a name. A position is asked for as one."""

import pytest

import rather
from rather import RatherError
from rather.core import units
from rather.core.units import Segment
from tests import tiny
from tests.models.heads import head

TEXT = "He had 3 Jordan goals in 2020, or 3.5 a day"


@pytest.mark.parametrize(
    ("at", "word"), [("3", "3"), ("2020", "2020"), (3, "Jordan"), ("@3", "Jordan"), ("@-1", "day")]
)
def test_a_tagger_is_asked_about_the_word(at, word):
    assert head("token-classifier").model.explain(TEXT, at=at).asked[0].text == word


@pytest.mark.parametrize(
    ("word", "said"),
    [("4", "or @4 for that index"), (2020, "as text, such as '2020'"), ("@12", "@0 to @11")],
)
def test_a_number_that_is_neither_names_both_ways(word, said):
    with pytest.raises(RatherError, match=said):
        units.find_word(TEXT, word, "text")


def test_a_word_of_an_answer():
    model = tiny.model("gpt2", "causal-lm")
    facts = [model.explain_word("the dog", " is 2 or 1", w, "cat").fact for w in ("2", "@2", 2)]
    assert [fact.strip() for fact in facts] == ["2", "or", "or"]


def fact(labels, typed):
    uniform = rather.wrap(lambda texts: [[1 / 3] * 3] * len(texts), labels=labels)
    return uniform.explain("a", typed).fact


def test_labels_that_hold_numbers():
    assert fact(["1", "2", "3"], "1") == fact(["1", "2", "3"], 1) == "1"
    assert fact(["1.0", "2.0", "3.0"], "1") == "1.0" and fact(["-1", "+1", "0"], "1") == "+1"
    assert fact(["LABEL_0", "LABEL_1", "LABEL_2"], "1") == "LABEL_1"
    assert fact(["a", "covid-19", "c"], "2") == "c"
    with pytest.raises(RatherError, match=r"'1 star', or .* '2 stars'"):
        fact(["1 star", "2 stars", "3 stars"], "1")
    with pytest.raises(RatherError, match="Unknown label"):
        fact(["1.0", "2.0", "3.0"], "0")


def test_a_speaker_who_is_named_by_a_number():
    segments = [Segment(name, "a") for name in ("1", "2", "1")]
    assert units.select(segments, 1) == units.select(segments, "1") == [0, 2]
    assert units.select(segments, -2) == [1]
