"""Units are spans of the user's own text, and scores sit on the right ones."""

import pytest
import torch
import transformers
from hypothesis import assume, given
from hypothesis import strategies as st

import rather
from rather.core.question import Question
from rather.models.hf.tokenizer import HfTokenizer
from rather.models.text.alignment import Alignment
from rather.models.text.spelling import Speller
from tests import tiny
from tests.cases import Case, assert_close

READERS = [
    Case("bert", "classifier"),
    Case("roberta", "classifier"),
    Case("gpt2", "causal-lm"),
    Case("llama", "causal-lm"),
    Case("t5", "seq2seq"),
    Case("marian", "seq2seq"),
]
readers = pytest.mark.parametrize("case", READERS, ids=[case.architecture for case in READERS])
CHAT = [
    {"role": "system", "content": "  user "},
    {"role": "user", "content": "Is the dog here?"},
    {"role": "assistant", "content": "No"},
    {"role": "user", "content": "No"},
]


def explain(case, text, **options):
    sides = ("neutral", "entailment") if case.task == "classifier" else ("dog", "cat")
    return case.model.explain(text, *sides, **options)


def texts(explanation):
    return [unit.text for unit in explanation.units]


@readers
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The cafés in Zürich", ["The", "cafés", "in", "Zürich"]),
        ("Hello . This  is", ["Hello", ".", "This", "is"]),
        ("dog", ["dog"]),
    ],
)
def test_words(case, text, words):
    e = explain(case, text)
    assert texts(e) == words
    assert e.segments[0].text == text


@pytest.mark.parametrize("case", READERS[1:4])
def test_case_emoji_and_chinese(case):
    e = explain(case, "Don't you love 🤗Transformers?")
    assert texts(e) == ["Don't", "you", "love", "🤗", "Transformers", "?"]
    if case.architecture != "llama":  # whose unknown token takes the whole run
        assert texts(explain(case, "我喜欢猫。")) == list("我喜欢猫。")


@readers
@given(
    text=st.text(st.sampled_from([*"ab. \n'é🤗猫İ\u0301", " ", "\t", "\u200b"]), max_size=14),
    unit=st.sampled_from(["word", "token", "sentence", "line"]),
)
def test_units_cover_the_text_and_share_no_token(case, text, unit):
    assume(text.strip(" \n\t\u200b\u0301"))
    encoded = case.model.backend.encode(Question.of(text, unit=unit, exact=True))
    assert list(encoded.ids[: encoded.source or None]) == tiny.parts(*case)[1](text).input_ids
    alignment = Alignment(encoded)
    units = alignment.units()
    owned = [n for each in units for n in alignment.tokens(each)]
    assert owned == sorted(set(owned))
    assert all(text[each.start : each.end] == each.text for each in units)
    solid = {
        n for n, token in enumerate(encoded.tokens) if token.place and token.place.text.strip()
    }
    assert solid <= set(owned)
    if unit != "token":
        assert "".join("".join(each.text for each in units).split()) == "".join(text.split())


@readers
@given(st.lists(st.text("ab.é🤗 \n", min_size=1, max_size=4), min_size=1, max_size=5))
def test_outcomes_tokenised_together_equal_each_in_its_context(case, outcomes):
    tokenizer = tiny.parts(*case)[1]
    spaced = [f" {outcome}" for outcome in outcomes]
    start, *whole = tokenizer(
        ["the dog", *(f"the dog{o}" for o in spaced)], add_special_tokens=False
    ).input_ids
    expected = [tuple(ids[len(start) :]) for ids in whole]
    assume(all(expected))
    assert Speller(HfTokenizer(tokenizer)).ids("the dog", spaced) == expected


@readers
def test_no_marker_of_the_tokenizer_reaches_a_person(case):
    e = explain(case, "the quiz  is", unit="token")
    shown = str(e) + e.to_html() + "".join(texts(e)) + str(e.fact_tokens)
    assert not set("Ġ▁Ċ") & set(shown)
    assert "##" not in "".join(texts(e))


def test_bytes_without_offsets():
    tokenizer = transformers.ByT5Tokenizer()
    network, _ = tiny.build("t5", "seq2seq", vocab_size=len(tokenizer))
    mt = rather.wrap(network, tokenizer)
    assert texts(mt.explain("Un café, 猫", "a", "b")) == ["Un", "café", ",", "猫"]
    assert texts(mt.explain("a é", "a", "b", unit="token")) == ["a", " ", "é"]


@pytest.mark.parametrize("architecture", ["bert", "roberta", "bart", "gpt2"])
def test_a_pair_keeps_its_texts_apart(architecture):
    network, tokenizer = tiny.parts(architecture, "classifier")

    def margin(*pair):
        logits = network(**tokenizer([pair], return_tensors="pt")).logits[0]
        return (logits[1] - logits[0]).item()

    case, pair = Case(architecture, "classifier"), ("the do", "g")
    e = explain(case, pair, ngrams=2, erase="delete")
    assert [(u.segment, u.text) for u in e.units] == [
        (0, "the"),
        (0, "do"),
        (1, "g"),
        (0, "the do"),
    ]
    after = [margin("do", "g"), margin("the", "g"), margin("the do", ""), margin("", "g")]
    assert_close(e.scores, [margin(*pair) - each for each in after])
    assert texts(explain(case, pair, segment="hypothesis")) == ["g"]


@pytest.mark.parametrize("prefix", [None, "It is"])
def test_a_chat_is_its_template_and_scores_sit_on_the_right_words(prefix):
    network, tokenizer = tiny.parts("llama", "causal-lm")
    lm, options = tiny.model("llama", "causal-lm"), {"hint": "dog"}
    e = lm.explain(
        CHAT, "Y", "N", prefix=prefix, chat_options=options, exact=bool(prefix), erase="zero"
    )
    chat = [*CHAT, {"role": "assistant", "content": prefix}] if prefix else CHAT
    assert texts(e) == [
        "user",
        "Is",
        "the",
        "dog",
        "here",
        "?",
        "No",
        "No",
        *(prefix or "").split(),
    ]
    assert [u.segment for u in e.units[:8]] == [0, 1, 1, 1, 1, 1, 2, 3]

    template = {"add_generation_prompt": True, **options}
    rendered = tokenizer.apply_chat_template(CHAT, tokenize=False, **template)
    assert e.prompt == rendered + (chat[-1]["content"] if prefix else "")
    ids = tokenizer(e.prompt, add_special_tokens=False).input_ids
    if not prefix:
        assert ids == tokenizer.apply_chat_template(CHAT, **template)["input_ids"]

    def margin(zeroed=()):
        embedded = network.get_input_embeddings()(torch.tensor([ids])).detach()
        embedded[0, list(zeroed)] = 0
        logits = network(inputs_embeds=embedded).logits[0, -1]
        return (logits[tokenizer.vocab["Y"]] - logits[tokenizer.vocab["N"]]).item()

    assert e.margin == pytest.approx(margin(), abs=1e-4)
    assert e.scores[3] == pytest.approx(
        margin() - margin([ids.index(tokenizer.vocab["▁dog"])]), abs=1e-4
    )


def test_messages_as_units_and_the_chat_shorthand():
    lm = tiny.model("llama", "causal-lm")
    assert texts(lm.explain(CHAT, "Y", "N", unit="message")) == [m["content"].strip() for m in CHAT]
    chat = [{"role": "system", "content": "Be good"}, {"role": "user", "content": "a dog"}]
    assert_close(
        lm.explain("a dog", "Y", "N", system="Be good").scores, lm.explain(chat, "Y", "N").scores
    )


def test_a_template_that_drops_text_says_so():
    network, tokenizer = tiny.build("llama", "causal-lm")
    tokenizer.chat_template = (
        "{% for m in messages %}[{{ m.content.split('</t>')[-1] }}]{% endfor %}"
    )
    e = rather.wrap(network, tokenizer).explain(
        "the cat</t>a dog", "Y", "N", chat=True, erase="zero"
    )
    assert [u.text for u, score in zip(e.units, e.scores, strict=True) if score] == ["a", "dog"]
    assert "changes or drops message 0" in e.warnings[0]


def test_four_examples_give_four_lines():
    shots = "good: yes\nbad: no\n\ngreat: yes\nred:"
    e = explain(READERS[2], shots, unit="line")
    assert texts(e) == ["good: yes", "bad: no", "great: yes", "red:"]


def test_own_spans():
    case, text = READERS[2], "the big dog is the key"
    words = explain(case, text, ngrams=2)
    e = explain(case, text, unit=["big dog", (0, 3), (0, 19, 22)])
    assert_close(e.scores, words.scores[[7, 0, 5]])
    assert "inside a token" in explain(case, text, unit=[(4, 6)], erase="zero").warnings[0]


@pytest.mark.parametrize("erase", ["zero", "delete", "attention"])
def test_a_one_token_prompt(erase):
    e = explain(READERS[2], "dog", erase=erase)
    with_start = explain(READERS[2], "dog", erase=erase, bos=True)
    assert texts(e) == texts(with_start) == ["dog"]
    assert with_start.margin == pytest.approx(explain(READERS[2], "<|endoftext|>dog").margin)
    assert any("token" in warning for warning in e.warnings) == (erase != "zero")


def test_bos_adds_no_second_start_token():
    assert explain(READERS[3], "dog", bos=True).margin == explain(READERS[3], "dog").margin


@pytest.mark.parametrize("case", [*READERS[:4], READERS[5]])
def test_text_past_the_limit_is_refused_with_both_lengths(case):
    size = len(tiny.parts(*case)[1]("the " * 199 + "dog").input_ids)
    with pytest.raises(rather.RatherError, match=rf"{size} tokens.*takes 128.*truncate"):
        explain(case, "the " * 199 + "dog")


@pytest.mark.parametrize("sizes", [(200,), (200, 5), (100, 100), (90, 150), (150, 90)])
def test_truncation_is_the_tokenizers_own(sizes):
    network, tokenizer = tiny.parts("bert", "classifier")
    given = tuple(" ".join((tiny.WORDS * 9)[:size]) for size in sizes)
    e = explain(READERS[0], given if given[1:] else given[0], truncate=True, unit="line")
    encoded = tokenizer(*given, truncation=True, max_length=128, return_tensors="pt")
    logits = network(**encoded).logits[0]
    assert e.margin == pytest.approx((logits[1] - logits[0]).item(), abs=1e-5)
    assert f"{e.units[0].text} {e.cut[0].text}" == given[0]
    assert "Truncated" in e.warnings[0]


@pytest.mark.parametrize("erase", ["zero", "delete"])
def test_a_prompt_loses_its_start_and_leaves_room_for_the_outcome(erase):
    lm = tiny.model("gpt2", "causal-lm")
    text = "cat " * 100 + "\n" + "the dog. " * 30 + "\nthe"
    e = lm.explain(text, "dog is here", "cat", truncate=True, unit="line", erase=erase)
    (cut,) = e.cut
    rest = text[cut.end :]
    assert cut.start == 0
    assert len(tiny.parts("gpt2", "causal-lm")[1].encode(rest)) == 126
    assert e.margin == pytest.approx(
        lm.explain(rest, "dog is here", "cat", unit="line").margin, abs=1e-4
    )


def test_truncation_keeps_the_mask():
    text = "the " * 300 + "dog [MASK] here" + " the" * 300
    e = tiny.model("bert", "masked-lm").explain(text, "is", "are", truncate=True, unit="line")
    assert "dog [MASK] here" in e.units[0].text
    assert len(e.cut) == 2
