"""Pretrained rankers, readers and taggers, beside plain passes and sentence-transformers."""

import pytest
import torch
import transformers

import rather

pytestmark = pytest.mark.real
QUERY, FACT, FOIL = "Where was Ana born?", "Ana was born in Lisbon.", "Ana moved to Oslo."


@pytest.mark.parametrize(
    "name", ["sentence-transformers/all-mpnet-base-v2", "intfloat/e5-small-v2"]
)
def test_an_embedders_margin(name):
    library = pytest.importorskip("sentence_transformers").SentenceTransformer(name, device="cpu")
    embedded = library.encode_query([QUERY]), library.encode_document([FACT, FOIL])
    fact, foil = library.similarity(*embedded)[0].tolist()
    found = rather.load(name).explain(QUERY, FACT, FOIL, unit="sentence")
    assert found.margin == pytest.approx(fact - foil, abs=1e-5)
    assert not any("untrained" in warning for warning in found.warnings)


def test_a_cross_encoders_margin():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    library = pytest.importorskip("sentence_transformers").CrossEncoder(name, device="cpu")
    fact, foil = library.predict([(QUERY, FACT), (QUERY, FOIL)], activation_fn=torch.nn.Identity())
    found = rather.load(name, task="ranker").explain(QUERY, FACT, FOIL)
    assert found.margin == pytest.approx(fact - foil, abs=1e-4)
    assert found.top(1)[0].unit.text == "born"


@torch.no_grad()
def plain(kind, name, *texts):
    given = transformers.AutoTokenizer.from_pretrained(name)(*texts, return_tensors="pt")
    network = kind.from_pretrained(name)
    return given.tokens(), network(**given), network.config


def test_an_answer_spans_margin():
    name, pair = "distilbert/distilbert-base-cased-distilled-squad", (QUERY, f"{FACT} {FOIL}")
    tokens, output, _ = plain(transformers.AutoModelForQuestionAnswering, name, *pair)
    spans = (output.start_logits + output.end_logits)[0]
    found = rather.load(name).explain(pair, foil="Oslo")
    expected = spans[tokens.index("Lisbon")] - spans[tokens.index("Oslo")]
    assert found.fact == "Lisbon" and found.margin == pytest.approx(expected.item(), abs=1e-4)


def test_an_answer_may_end_at_a_hyphen():
    model = rather.load("distilbert/distilbert-base-cased-distilled-squad")
    pair = "Where is the firm based?", "The Lisbon-based firm opened a shop in Oslo."
    (best,) = model.candidates(pair, 1)
    assert (best.text, round(best.probability, 3)) == ("Lisbon", 0.936)


def test_a_tags_margin():
    name, text = "dslim/bert-base-NER", "Jordan went home"
    _, output, config = plain(transformers.AutoModelForTokenClassification, name, text)
    person, place = (
        output.logits[0, 1, [config.label2id[f"{side}-{tag}"] for side in "BI"]].logsumexp(0)
        for tag in ("PER", "LOC")
    )
    found = rather.load(name).explain(text, "PER", "LOC", at="Jordan")
    assert found.margin == pytest.approx((person - place).item(), abs=1e-4)
