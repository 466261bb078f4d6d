"""Rankers, answer spans and tags."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
import transformers

import rather
from rather import RatherError
from rather.models.hf.engine.network import Network
from rather.models.hf.tokenizer import HfTokenizer
from tests import tiny
from tests.cases import assert_close
from tests.models.contract import Contract
from tests.models.heads import FACT, FOIL, QUERY, head, plain_margin

KINDS = ["cross-encoder", "embedder", "token-classifier", "extractive-qa"]


def players(e, tied):
    """For each unit, the places (text, word) that are erased with it."""
    texts = [each.text for each in e.segments]
    for unit in e.units:
        own = [(texts[unit.segment], len(texts[unit.segment][: unit.start].split()))]
        same = [
            (t, n)
            for t in texts[1:]
            for n, w in enumerate(t.lower().split())
            if w == unit.text.lower()
        ]
        yield tuple(same if tied and unit.segment and len({text for text, _ in same}) == 2 else own)


@pytest.mark.parametrize(
    ("kind", "tied"), [*((kind, False) for kind in KINDS), *((k, True) for k in KINDS[:2])]
)
@pytest.mark.slow
def test_every_method_agrees_with_plain_passes(kind, tied):
    own = head(kind)
    asked = own.question | ({"tie_shared": tied} if kind in KINDS[:2] else {})
    e = own.model.explain(**asked, erase="zero")
    groups = list(players(e, tied))

    def scaled(erased=(), to=0.0):
        scales = {each.text: torch.ones(len(each.text.split())) for each in e.segments}
        for text, word in itertools.chain(*erased):
            scales[text][word] = to
        return scales

    def margin(erased=()):
        return plain_margin(own, scaled(erased)).item()

    def slopes(at):
        scales = {text: each.requires_grad_() for text, each in scaled(groups, at).items()}
        found = dict(
            zip(
                scales,
                torch.autograd.grad(plain_margin(own, scales), list(scales.values())),
                strict=True,
            )
        )
        return np.array([sum(found[text][word] for text, word in group) for group in groups])

    assert e.margin == pytest.approx(margin(), abs=1e-5) and not e.warnings[1:]
    assert_close(e.scores, [margin() - margin([group]) for group in groups])
    assert_close(own.model.explain(**asked, method="input-x-gradient").scores, slopes(1.0))
    nodes, weights = np.polynomial.legendre.leggauss(4)
    integral = sum(
        weight / 2 * slopes((node + 1) / 2) for node, weight in zip(nodes, weights, strict=True)
    )
    assert_close(
        own.model.explain(**asked, method="integrated-gradients", erase="zero", steps=4).scores,
        integral,
    )
    if tied:
        distinct = list(dict.fromkeys(groups))
        table = {
            frozenset(s): margin(s)
            for n in range(len(distinct) + 1)
            for s in itertools.combinations(distinct, n)
        }
        size = len(distinct)
        values = [
            sum(
                (table[s] - table[s | {g}]) / size / math.comb(size - 1, len(s))
                for s in table
                if g not in s
            )
            for g in groups
        ]
        assert_close(own.model.explain(**asked, method="shapley", erase="zero").scores, values)


def overlap(pairs):
    return [
        sum(word in text.lower().split() for word in query.split()) + len(text) / 99
        for query, text in pairs
    ]


class TestTheContract(Contract):
    @pytest.fixture(params=["cross-encoder", "embedder", "extractive-qa", "function"])
    def asked(self, request):
        if request.param == "function":
            return rather.wrap(overlap, task="ranker"), QUERY, FACT, FOIL
        return head(request.param).model, *head(request.param).question.values()


def test_an_edit_of_one_text_encodes_only_that_text(monkeypatch):
    model, rows, logits = head("embedder").model, [], Network.logits
    model.explain(QUERY, FACT, FOIL)
    monkeypatch.setattr(
        Network,
        "logits",
        lambda n, batch, *a: rows.append(len(batch.inputs["input_ids"])) or logits(n, batch, *a),
    )
    for erase in ("mask", "delete"):
        rows.clear()
        e = model.explain(QUERY, FACT, FOIL, tie_shared=False, erase=erase)
        assert sum(rows) == 3 + len(e.units)


def test_deleting_a_word_tokenises_only_its_text(monkeypatch):
    model, texts, tokenise = head("embedder").model, [], HfTokenizer.tokenise
    monkeypatch.setattr(
        HfTokenizer,
        "tokenise",
        lambda t, given, **k: texts.extend(given) or tokenise(t, given, **k),
    )
    e = model.explain("stop that walking", "he said yes or no " * 5, "she was here")
    # A text is read once more after its own edits have pushed it out of the cache.
    assert e.settings.erase == "delete" and len(texts) <= 2 * 3 + len(e.units)


@pytest.mark.parametrize(
    ("kind", "erasing", "integrating"),
    [("embedder", "delete", "mask"), ("cross-encoder", "mask", "mask")],
)
def test_a_rankers_default_operator(kind, erasing, integrating):
    model = head(kind).model
    assert model.explain(QUERY, FACT, FOIL).settings.erase == erasing
    e = model.explain(QUERY, FACT, FOIL, method="integrated-gradients", steps=2)
    assert e.settings.erase == integrating


@pytest.mark.parametrize("unit", ["word", "token"])
@pytest.mark.parametrize("method", ["erasure", "input-x-gradient"])
def test_shared_punctuation_is_not_scored(unit, method):
    texts = "the dog?", "a cat, a dog, a key | yes...", "a film, a book. No! | out"
    model = head("embedder").model
    e = model.explain(*texts, unit=unit, method=method)
    assert [u.text for u in e.units if not u.text.isalpha()] == ["?", "!"]
    assert "," in {u.text for u in model.explain(*texts, unit=unit, tie_shared=False).units}


def test_commas_that_a_ranker_counts_neither_lead_nor_flip():
    def commas(pairs):
        return [text.count(",") + 0.5 * ("dog" in text) for _, text in pairs]

    ranker, texts = rather.wrap(commas, task="ranker"), (QUERY, "a, dog, b, c", "d, e")
    assert ranker.explain(*texts).top(1)[0].unit.text == "dog"
    assert not ranker.flip(*texts).units


@pytest.mark.parametrize("control", ["[MASK]", "[SEP]"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_control_tokens_spelling_is_scored_as_its_characters(kind, control):
    def explained(spelling):
        question = head(kind).question
        text = f"{FOIL} {spelling} out"
        change = {"token-classifier": {"input": text}, "extractive-qa": {"input": (QUERY, text)}}
        return head(kind).model.explain(**question | change.get(kind, {"foil": text}))

    # This tokenizer lowers the case, and knows control tokens in capitals only.
    typed, plain = explained(control), explained(control.lower())
    assert typed.margin == pytest.approx(plain.margin, abs=1e-6)
    assert_close(typed.scores, plain.scores)
    assert [unit.text for unit in typed.units[-4:]] == ["[", control[1:-1], "]", "out"]
    assert typed.scores[-3] != 0


def test_each_rival_has_its_own_ties():
    model, rivals = head("cross-encoder").model, [FOIL, "here she was"]
    matrix = model.explain_foils(QUERY, FACT, rivals)
    for rival in rivals:
        alone = model.explain(QUERY, FACT, rival)
        assert (matrix[rival].segments, matrix[rival].units) == (alone.segments, alone.units)
        assert_close(matrix[rival].scores, alone.scores)


def test_a_flip_reverses_the_order_and_no_probability_is_shown():
    ranker = rather.wrap(overlap, task="ranker")
    flip = ranker.flip("red dog", "a red dog", "a big old dog")
    assert flip.holds and ranker.explain(*flip.text).margin < 0
    e = ranker.explain("red dog", "a red dog", "a big old dog")
    assert "%" not in str(e) and "likely" not in e.to_html() and "r-beside" in e.to_html()


def test_reward_models_read_a_chat_or_one_choice():
    network, tokenizer = tiny.build("llama", "classifier", labels=["LABEL_0"])
    chat = [{"role": "user", "content": QUERY}]

    def reward(reply):
        whole = [*chat, {"role": "assistant", "content": reply}]
        return network(**tokenizer.apply_chat_template(whole, return_tensors="pt")).logits.item()

    e = rather.wrap(network, tokenizer, task="ranker").explain(chat, FACT, FOIL)
    assert e.margin == pytest.approx(reward(FACT) - reward(FOIL), abs=1e-4)
    assert (
        rather.wrap(network, tokenizer, task="ranker").explain(QUERY, FACT, FOIL).margin == e.margin
    )
    assert e.settings.erase == "delete"
    network, tokenizer = tiny.build("bert", "multiple-choice")
    given = tokenizer([QUERY] * 2, [FACT, FOIL], padding=True, return_tensors="pt")
    (logits,) = network(**{name: each[None] for name, each in given.items()}).logits
    e = rather.wrap(network, tokenizer).explain(QUERY, FACT, FOIL, method="input-x-gradient")
    assert e.margin == pytest.approx((logits[0] - logits[1]).item(), abs=1e-4)


def test_spans_and_tags_are_chosen_and_followed_through_deletion():
    qa, passage = head("extractive-qa").model, "the cat is a dog"
    chosen = qa.explain((QUERY, passage))
    assert chosen.margin > 0 and chosen.fact == qa.candidates((QUERY, passage))[0].text
    e = qa.explain((QUERY, passage), "DOG", "no answer", erase="delete")
    again = qa.explain((QUERY, "the is a dog"), "dog", "no answer")
    assert e.scores[3] == pytest.approx(e.margin - again.margin, abs=1e-5) and e.scores[-1] == 0
    twice = qa.explain((QUERY, "a dog is a dog"), "dog", "no answer")
    logits = head("extractive-qa").network(
        **tiny.bert_tokenizer()(QUERY, "a dog is a dog", return_tensors="pt")
    )
    both = (logits.start_logits + logits.end_logits)[0]
    assert twice.margin == pytest.approx((both[[5, 8]].max() - both[0]).item(), abs=1e-5)

    own = head("token-classifier")
    pipeline = transformers.pipeline("ner", own.network, tokenizer=tiny.bert_tokenizer())
    e = rather.wrap(pipeline).explain(passage, at="dog", erase="delete")
    assert {e.fact, e.foil} < {"O", "PER", "LOC"} and "Asked about" in str(e)
    again = own.model.explain("cat is a dog", e.fact, e.foil, at=3)
    assert e.scores[0] == pytest.approx(e.margin - again.margin, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_chosen_span_is_the_best_that_cuts_no_word(seed):
    words = random.Random(seed).choices(["dog", "cat", "zebra", "20", "key"], k=6)
    passage = "The {}-{} is {}'s, at {}:{}/{}.".format(*words)
    given = tiny.bert_tokenizer()(QUERY, passage, return_tensors="pt")
    output = head("extractive-qa").network(**given)
    whole = [given.word_to_tokens(n, sequence_index=1) for n in range(given.word_ids()[-2] + 1)]
    score, start, end = max(
        (output.start_logits[0, a.start] + output.end_logits[0, b.end - 1], a.start, b.end - 1)
        for a, b in itertools.combinations_with_replacement(whole, 2)
        if b.end - a.start <= 30
    )
    e = head("extractive-qa").model.explain((QUERY, passage), foil="no answer")
    assert e.fact == passage[given.token_to_chars(start).start : given.token_to_chars(end).end]
    none = output.start_logits[0, 0] + output.end_logits[0, 0]
    assert e.margin == pytest.approx((score - none).item(), abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("embedder", {"foil": f"{FACT} "}, "the same text"),
        ("embedder", {"foil": " "}, "empty"),
        ("embedder", {"foil": None}, "compares two texts"),
        ("embedder", {"foil": "dog " * 200}, "model takes 128"),
        ("cross-encoder", {"score": "pairwise-probability"}, "no probabilities"),
        ("extractive-qa", {"fact": "do"}, "not in the passage"),
        ("extractive-qa", {"input": QUERY}, "question, passage"),
        ("token-classifier", {"input": "cat and cat"}, "occurs 2 times"),
        ("token-classifier", {"at": None}, "with `at`"),
    ],
)
def test_refusals(kind, change, message):
    with pytest.raises(RatherError, match=message):
        head(kind).model.explain(**head(kind).question | change)


def test_errors_and_runs_read_a_right_and_a_wrong_text(tmp_path):
    rows = [
        {"query": "red dog", "chosen": "a red dog", "rejected": "a cat"},
        {"query": "red dog", "chosen": "a hound", "rejected": "a red car"},
        {"query": "red dog", "chosen": "a hound", "rejected": ""},
    ]
    ranker = rather.wrap(overlap, task="ranker")
    report = rather.errors(ranker, rows, tmp_path / "errors")
    assert (report.accuracy, report.bad) == (0.5, 1)
    (mistake,) = report.confusions[0].examples
    assert mistake.explanation.segments[1].text == "a red car" and mistake.explanation.margin > 0
    assert "a hound,a red car" in (tmp_path / "errors/mistakes.csv").read_text("utf-8")
    margins = [e.margin for e in rather.run(ranker, rows[:2], tmp_path / "run")]
    assert margins[0] > 0 and margins[1] == pytest.approx(-mistake.explanation.margin)
