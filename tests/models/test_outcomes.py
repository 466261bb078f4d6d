"""What a fact or a foil means: whole outcomes, the prefix rule, groups, labels and spacing."""

import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import rather
from rather import REST, any_of
from rather.models.events import extends
from tests import tiny
from tests.cases import assert_close, each
from tests.twin import Twin

TEXT = "Can you stop the"
phrases = st.lists(st.sampled_from(["dog", "is", "fox"]), min_size=1, max_size=3).map(" ".join)
groups = st.lists(phrases, min_size=1, max_size=3, unique=True)


@pytest.fixture(scope="module")
def lm():
    return tiny.model("gpt2", "causal-lm")


def chance(phrase, text=TEXT):
    twin = Twin(*tiny.parts("gpt2", "causal-lm"), "causal-lm", text)
    return twin.log_probability(phrase).exp().item()


@each()
@pytest.mark.parametrize("method", ["erasure", "input-x-gradient", "integrated-gradients"])
def test_swapping_fact_and_foil_negates_everything(case, method):
    question = case.question(words=3, long=True)
    swapped = question | {"fact": question["foil"], "foil": question["fact"]}
    one, other = case.model.explain_many([question, swapped], method=method, steps=2)
    assert one.margin == pytest.approx(-other.margin, abs=1e-4)
    assert_close(one.scores, -other.scores)


@given(facts=groups, foils=groups)
@pytest.mark.slow
def test_no_event_counts_twice(lm, facts, foils):
    def roots(group):
        return [a for a in group if not any(a.startswith(f"{b} ") for b in group)]

    def total(own, other):
        longer = [b for b in roots(other) if any(b.startswith(f"{a} ") for a in roots(own))]
        return sum(map(chance, roots(own))) - sum(map(chance, longer))

    assume(not set(facts) & set(foils))
    (e,) = lm.explain_many([{"input": TEXT, "fact": any_of(*facts), "foil": any_of(*foils)}])
    assert e.fact_probability == pytest.approx(total(facts, foils), rel=1e-4)
    assert e.foil_probability == pytest.approx(total(foils, facts), rel=1e-4)


def test_the_prefix_rule_holds_under_erasure(lm):
    def margin(text):
        return math.log(chance("dog", text) / chance("dog is", text) - 1)

    e = lm.explain(TEXT, "dog", "dog is", erase="delete")
    assert e.scores[1] == pytest.approx(margin(TEXT) - margin("Can stop the"), abs=1e-4)


def test_a_near_certain_extension_leaves_an_exact_remainder():
    network, tokenizer = tiny.build("gpt_neox", "causal-lm")
    head = network.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.zeros(head.out_features))
    head.weight.data[:] = 0
    head.bias.data[tokenizer.encode(" dog")] = 60
    e = rather.wrap(network, tokenizer).explain(TEXT, "dog", "dog dog")
    assert e.margin == pytest.approx(math.log(len(tokenizer) - 1) - 60, abs=1e-4)


@each()
@pytest.mark.parametrize("long", [False, True])
def test_rest_is_everything_but_the_fact(case, long):
    question = case.question(words=2, long=long)
    (e,) = case.model.explain_many([question | {"foil": REST}])
    own = case.twin(question).log_probability(question["fact"]).exp().item()
    assert e.margin == pytest.approx(math.log(own / (1 - own)), abs=1e-4)
    assert e.foil == "anything else"


def test_a_masked_model_has_no_prefix_rule():
    twin = Twin(*tiny.parts("bert", "masked-lm"), "masked-lm", "the [MASK] is")
    e = tiny.model("bert", "masked-lm").explain("the [MASK] is", "big", "big dog")
    assert e.margin == pytest.approx(twin.scalar("big", "big dog").item(), abs=1e-4)


@pytest.mark.parametrize(
    ("text", "typed", "spelt"),
    [
        ("the dog", "barking", " barking"),
        ("the dog", " barking", " barking"),
        ("the dog ", "barking", " barking"),
        ("the dog ", " barking", " barking"),
        ("the dog", ",", ","),
        ("the dog", "'s", "'s"),
        ("the dog", "5", " 5"),
        ("the dog\n", "Yes", "Yes"),
        ('she said "', "Yes", "Yes"),
        ('she said "no"', "and", " and"),
        ("the dog (", "a", "a"),
        ("我喜欢", "猫", "猫"),
        ("the dog", "<|endoftext|>", "<|endoftext|>"),
    ],
)
def test_outcomes_are_typed_as_people_type_them(lm, text, typed, spelt):
    tokenizer = tiny.parts("gpt2", "causal-lm")[1]
    e = lm.explain(text, typed, "cat")
    assert e.fact == typed
    assert e.fact_ids == (tuple(tokenizer.encode(spelt)),)


def test_a_trailing_space_moves_unless_exact(lm):
    assert lm.explain("the ", "dog", "cat").margin == lm.explain("the", "dog", "cat").margin
    e = lm.explain("the ", "dog", "cat", exact=True, unit="token")
    assert e.fact_tokens == (("dog",),)
    assert [unit.text for unit in e.units] == ["the", " "]


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_an_exact_outcome_continues_the_word(architecture):
    e = tiny.model(architecture, "causal-lm").explain("the bar", "king", "k", exact=True)
    assert "".join(e.fact_tokens[0]) == "king"


def test_the_mask_takes_the_space_that_stands_before_it():
    mlm = tiny.model("roberta", "masked-lm")
    assert mlm.explain("The keys <mask> here", "are", "is").fact_tokens == ((" are",),)
    assert mlm.explain("[MASK] keys are here", "The", "A").fact_tokens == (("The",),)


@each()
def test_open_sides_are_the_models_top_choices(case):
    question = {k: v for k, v in case.question(words=3).items() if k not in ("fact", "foil")}
    first, second = case.model.candidates(**question, count=2)
    e = case.model.explain(**question)
    assert (e.fact, e.foil, e.chosen) == (first.text, second.text, ("fact", "foil"))
    assert e.foil_probability == pytest.approx(second.probability, rel=1e-3)
    # By the prefix rule, a foil that extends the fact takes its share from it.
    share = second.probability if e.foil_ids and extends(*e.foil_ids, *e.fact_ids) else 0
    assert e.fact_probability == pytest.approx(first.probability - share, rel=1e-3)
    assert e.margin >= 0
    assert not {e.fact, e.foil} & {other.text for other in e.alternatives}


def test_a_foil_that_is_the_top_choice_says_so():
    nli = tiny.model("bert", "classifier")
    top = nli.candidates(TEXT)
    e = nli.explain(TEXT, foil=top[0].text)
    assert (e.fact, e.chosen) == (top[1].text, ("fact",))
    assert "top choice" in e.warnings[0]


def test_labels_match_in_any_case_and_add_in_groups():
    nli = tiny.model("bert", "classifier")
    p = {each.text: each.probability for each in nli.candidates(TEXT)}
    e = nli.explain(TEXT, any_of("ENTAILMENT", "Neutral", "neutral"), 2)
    assert (e.fact, e.foil) == ("entailment | neutral", "contradiction")
    assert e.fact_probability == pytest.approx(p["entailment"] + p["neutral"])


def raw_logits(network, tokenizer):
    return network(**tokenizer(TEXT, return_tensors="pt")).logits[0].detach().double()


def test_a_single_logit_is_two_classes():
    network, tokenizer = tiny.build("bert", "classifier", labels=["LABEL_0"])
    (logit,) = raw_logits(network, tokenizer)
    e = rather.wrap(network, tokenizer).explain(TEXT, "positive")
    assert (e.foil, e.margin) == ("negative", pytest.approx(logit.item(), abs=1e-5))
    assert e.fact_probability == pytest.approx(logit.sigmoid().item(), abs=1e-5)


def test_a_multi_label_head_is_never_softmaxed():
    parts = tiny.build("bert", "classifier", problem_type="multi_label_classification")
    logits, model = raw_logits(*parts), rather.wrap(*parts)
    e = model.explain(TEXT, "neutral")
    assert (e.foil, e.margin) == ("not neutral", pytest.approx(logits[1].item(), abs=1e-5))
    assert_close(e.scores, model.explain(TEXT, "neutral", contrastive=False).scores)
    e = model.explain(TEXT, "neutral", "entailment")
    assert_close([e.fact_probability, e.foil_probability], logits[[1, 0]].sigmoid())
    with pytest.raises(rather.RatherError, match="one label at a time"):
        model.explain(TEXT, any_of("neutral", "entailment"))


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize("method", ["erasure", "input-x-gradient"])
def test_a_prompted_classifier_is_its_language_model_given_a_label(architecture, method):
    lm, labels = tiny.model(architecture, "causal-lm"), ["positive", "negative", "quiz"]
    classifier = lm.as_classifier('Review: {text} {"a": 1}\nSentiment:', labels)
    prompt = 'Review: a {good} film {"a": 1}\nSentiment:'
    e = classifier.explain("a {good} film", "Positive", "quiz", method=method)
    direct = lm.explain(prompt, "positive", "quiz", method=method)
    assert [unit.text for unit in e.units] == ["a", "{", "good", "}", "film"]
    assert (e.prompt, e.fact_ids) == (prompt, direct.fact_ids)
    assert_close(e.scores, direct.scores[2:7])
    every = lm.explain(prompt, any_of(*labels), REST).fact_probability
    assert e.fact_probability == pytest.approx(direct.fact_probability / every, rel=1e-4)
    assert sum(each.probability for each in classifier.candidates("a film")) == pytest.approx(1)


def test_a_prompted_classifier_of_pairs_with_groups_and_a_chat():
    lm = tiny.model("llama", "causal-lm")
    labels = {"agrees": any_of("Yes", "yes"), "differs": "No"}
    classifier = lm.as_classifier("{text_pair} or {text}?", labels, system="Be good")
    e = classifier.explain(("a dog", "the cat"), "agrees")
    direct = lm.explain(
        "the cat or a dog?", labels["agrees"], "No", system="Be good", segment="user"
    )
    assert e.prompt == direct.prompt
    assert_close(e.scores, direct.scores[[3, 4, 0, 1]])


def test_a_function_is_explained_by_deleting_words():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(CountVectorizer(), LogisticRegression())
    pipeline.fit(
        ["great film", "good book", "bad film", "awful book"], ["up", "up", "down", "down"]
    )
    weights = dict(zip(pipeline[0].get_feature_names_out(), pipeline[1].coef_[0], strict=True))
    for model in (
        rather.wrap(pipeline.predict_proba, labels=["down", "up"]),
        rather.wrap(pipeline),
    ):
        e = model.explain("great but awful film", "up")
        assert e.settings.erase == "delete"
        assert_close(e.scores, [weights.get(unit.text, 0) for unit in e.units])


def test_a_hard_zero_is_warned_of():
    model = rather.wrap(lambda texts: [float("good" in text) for text in texts], labels=["n", "y"])
    e = model.explain("a good film")
    assert np.isfinite(e.scores).all()
    assert e.top(1)[0].unit.text == "good"
    assert "probability of 0" in e.warnings[0]
