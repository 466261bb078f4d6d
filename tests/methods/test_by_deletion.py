"""What is found by blanking words is checked by really deleting them."""

import random

import pytest

import rather
from rather.core import units
from rather.render.highlight import highlights
from tests import tiny


def texts(count):
    rng = random.Random(0)
    return [" ".join(rng.choices(tiny.WORDS, k=7)) for _ in range(count)]


def test_a_flips_text_has_the_margin_that_it_reports():
    model, held = tiny.model("gpt2", "causal-lm"), []
    for text in texts(15):
        if (flip := model.flip(text, budget=120)).found and flip.text.strip():
            again = model.explain(flip.text, flip.fact, flip.foil)
            assert again.margin == pytest.approx(flip.margin_deleted, abs=1e-4)
            assert flip.holds == (again.margin < 0) and flip.margin_after < 0
            assert ("does not" in str(flip)) == (not flip.holds)
            held.append(flip.holds)
    assert len(held) > 5


@pytest.mark.slow
def test_a_flip_that_holds_is_preferred():
    model, checked = tiny.model("gpt2", "causal-lm"), 0
    for text in texts(30):
        zeroed = model.explain(text, erase="zero")
        deleted = model.explain(text, zeroed.fact, zeroed.foil, erase="delete")
        both = (zeroed.scores > zeroed.margin) & (deleted.scores > zeroed.margin)
        if both.any() and not both[zeroed.scores.argmax()]:
            flip = model.flip(text, erase="zero")
            assert flip.holds and len(flip.units) == 1
            checked += 1
    assert checked


def test_a_flips_text_has_the_inputs_shape():
    def function(pairs):
        return [0.9 if "good" in second else 0.1 for _, second in pairs]

    flip = rather.wrap(function, labels=["no", "yes"]).flip(("a film", "a good one"))
    assert (flip.text, flip.prefix, flip.holds) == (("a film", "a one"), None, True)
    chat = [{"role": "user", "content": "Is the dog here"}]
    flip = tiny.model("llama", "causal-lm").flip(chat, prefix="the dog is")
    assert flip.found and flip.text[0]["role"] == "user"
    assert len(f"{flip.text[0]['content']} {flip.prefix}".split()) == 7 - len(flip.units)


def test_the_strongest_sentence_warns_when_deleting_it_disagrees():
    model, warned = tiny.model("gpt2", "causal-lm"), []
    for first, second in zip(texts(30)[::2], texts(30)[1::2], strict=True):
        asked = {"input": f"{first}!\n{second}", "fact": "dog", "foil": "cat", "unit": "sentence"}
        zeroed, deleted = model.explain(**asked, erase="zero"), model.explain(**asked)
        top = abs(zeroed.scores).argmax()
        warned.append(any("when deleted" in warning for warning in zeroed.warnings))
        assert warned[-1] == (deleted.scores[top] / zeroed.scores[top] < -0.1)
    assert any(warned) and not all(warned)


def test_deleting_many_spans_equals_deleting_them_one_by_one():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["a", "bc", " ", " ", "\n", ",", ".", "/", "(", "好"], k=12))
        spans = [span for span in units.split(text, "word") if rng.random() < 0.5]
        expected = text
        for span in reversed(spans):
            expected = units.delete(expected, [span])
        assert units.delete(text, spans) == expected


def test_a_trifle_is_pale_and_said_to_decide_nothing():
    def function(texts):
        return [0.9999 - 1e-6 * ("film" in text) for text in texts]

    e = rather.wrap(function, labels=["no", "yes"]).explain("A wonderful, moving film.")
    assert max(run.strength for run in highlights(e).passages[0].runs) < 0.01
    assert "No single word decides this" in str(e) and "No single word" in e.to_html()


def test_a_plain_explanation_names_its_logit():
    model = tiny.model("gpt2", "causal-lm")
    assert "raises the logit of" in str(model.explain("the dog is", "here", contrastive=False))
    assert "logit" not in str(model.explain("the dog is", "quiz jam", contrastive=False))
