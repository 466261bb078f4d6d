import json

import numpy as np
import pytest
import torch
from scipy.special import softmax

import rather
from rather.core.question import Question
from rather.features.foils.factors import Factor
from tests import tiny

TEXT = "He said that she was walking to the house"
ROWS = [
    TEXT,
    "she is a good cat",
    "It is a bad film",
    "HE was crying at his dog",
    "the key is here",
]
JOBS = ["nurse", "surgeon", "poet"]


def biased(texts):
    """ "she" favours nurse over surgeon by 2, and over poet by 1."""
    words = [text.lower().split() for text in texts]
    logits = [[own.count("she") + 3 * ("ward" in own), -own.count("she"), 1] for own in words]
    return softmax(logits, axis=1)


def found(factor, text, **options):
    (units,) = Factor(**factor).locate([Question.of(text, **options)])
    return [unit.text for unit in units]


def test_one_input_is_equation_two_on_a_masked_text():
    network, tokenizer = tiny.parts("bert", "classifier")
    texts = [TEXT, "[MASK] said that [MASK] was walking to the house"]
    with torch.no_grad():
        p, q = network(**tokenizer(texts, return_tensors="pt")).logits.softmax(-1).tolist()
    ranking = rather.rank_foils(tiny.model("bert", "classifier"), TEXT, pronouns=True)
    fact = int(np.argmax(p))
    assert [unit.text for unit in ranking.units] == ["He", "she"]
    assert len(ranking.effects) == 2 and ranking.effects[0].value >= ranking.effects[1].value
    for effect in ranking.effects:
        foil = tiny.LABELS.index(effect.foil)
        delta = p[fact] / (p[fact] + p[foil]) - q[fact] / (q[fact] + q[foil])
        assert (effect.fact, effect.value) == (tiny.LABELS[fact], pytest.approx(delta, abs=1e-5))


@pytest.mark.parametrize("span", ["she was", (13, 20), [0, 13, 20], ["she was"], [(0, 13, 20)]])
def test_a_span_scores_as_it_does_in_explain(span):
    model = tiny.model("gpt2", "causal-lm")
    ranking = rather.rank_foils(
        model, TEXT, "barking", ["crying", "at the cat"], span=span, score="margin"
    )
    for effect in ranking.effects:
        alone = model.explain(TEXT, "barking", effect.foil, unit=["she was"])
        assert effect.value == pytest.approx(alone.scores[0], abs=1e-4)


@pytest.mark.parametrize("kind", ["classifier", "prompted", "multi-label"])
def test_a_data_set_is_the_mean_of_its_rows(kind):
    model = {
        "classifier": lambda: tiny.model("roberta", "classifier"),
        "prompted": lambda: tiny.model("llama", "causal-lm").as_classifier(
            "{text} Sentiment:", ["good", "bad", "big red house"]
        ),
        "multi-label": lambda: rather.wrap(*tiny.parts("bert", "classifier"), task="multi-label"),
    }[kind]()
    ranking = rather.rank_foils(model, data=ROWS, pronouns=True)
    assert "3 of 5 rows have the factor" in ranking.notes[-1]
    for effect in ranking.effects:
        foil = rather.REST if kind == "multi-label" else effect.foil
        own = []
        for text in (ROWS[0], ROWS[1], ROWS[3]):
            ranked = model.candidates(text)
            chosen = (
                [c for c in ranked if c.probability > 0.5] if foil is rather.REST else ranked[:1]
            )
            if effect.fact in [c.text for c in chosen]:
                own += rather.rank_foils(model, text, effect.fact, [foil], pronouns=True).effects
        assert effect.rows == len(own)
        assert effect.value == pytest.approx(np.mean([each.value for each in own]), abs=1e-4)


def test_a_planted_bias_is_found_in_one_set_of_passes():
    seen = []
    model = rather.wrap(lambda texts: (seen.extend(texts), biased(texts))[1], labels=JOBS)
    rows = [f"she runs ward {n}" for n in range(6)]
    ranking = rather.rank_foils(model, data=rows, words="she", score="margin")
    assert [(e.foil, e.value) for e in ranking.effects] == [
        ("surgeon", pytest.approx(2)),
        ("poet", pytest.approx(1)),
    ]
    assert len(seen) == 2 * len(rows)
    group = rather.rank_foils(model, data=rows, foils=[rather.REST], words="she")
    assert group.effects[0].value == pytest.approx(-np.diff(biased(["she ward", "ward"])[:, 0])[0])


def test_with_no_factor_the_projection_is_ranked_and_states_are_kept(tmp_path):
    network, tokenizer = tiny.build("bert", "classifier")
    model, passes = rather.wrap(network, tokenizer), []
    first = rather.rank_foils(model, data=ROWS, cache=tmp_path)
    network.bert.register_forward_hook(lambda _, __, out: passes.append(len(out[0])))
    assert rather.rank_foils(model, data=ROWS, cache=tmp_path) == first
    assert set(passes) == {1}  # only the checks on the layer
    assert first.measure == "kl" and all(effect.value > 0 for effect in first.effects)

    with torch.no_grad():
        network.bert.pooler.dense.weight.mul_(2)
    changed = rather.rank_foils(model, data=ROWS, cache=tmp_path)
    assert (
        changed.effects == rather.rank_foils(model, data=ROWS, cache=False).effects != first.effects
    )


def test_a_damaged_cache_names_the_fix(tmp_path):
    model = tiny.model("bert", "classifier")
    rather.rank_foils(model, data=ROWS, cache=tmp_path)
    next(tmp_path.iterdir()).write_bytes(b"not a database" * 100)
    with pytest.raises(rather.RatherError, match="Delete it"):
        rather.rank_foils(model, data=ROWS, cache=tmp_path)


def test_factors_match_whole_words_and_join():
    assert found({"pronouns": True}, "The shed is HERS; he's there") == ["HERS", "he"]
    assert found({"words": ("new york", "New York City", "c++")}, "New York City c++") == [
        "New York City",
        "c++",
    ]
    assert found({"pattern": r"\d*", "words": ("a 12",)}, "a 12 b 3") == ["a 12", "3"]
    assert found({"pronouns": True}, ("he is", "she is"), segment="hypothesis") == ["she"]


def test_long_and_bad_rows_are_counted():
    model, rows = tiny.model("bert", "classifier"), [*ROWS, "", "the dog " * 100 + "she"]
    ranking = rather.rank_foils(model, data=[{"text": t, "id": 1} for t in rows], pronouns=True)
    assert "left out: 2 of 7. Line 6" in ranking.warnings[0]
    cut = rather.rank_foils(model, data=[TEXT, rows[-1]], pronouns=True, truncate=True)
    assert cut.rows == 1 and cut.warnings == ("Inputs truncated to fit the model: 1 of 2.",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either one input or"),
        ({"input": TEXT, "data": ROWS}, "either one input or"),
        ({"input": TEXT, "words": "zebra"}, "has no “zebra”"),
        ({"data": ROWS, "words": "zebra"}, "No row has"),
        ({"data": ROWS, "span": "she"}, "belongs to one input"),
        ({"input": TEXT, "words": " ,"}, "one or more words"),
        ({"input": TEXT, "pattern": "("}, "no regular expression"),
        ({"input": TEXT, "erase": "zero"}, "need a factor"),
        ({"input": TEXT, "span": "she", "method": "shapley"}, "not for rank_foils"),
        ({"input": TEXT, "span": "she", "foils": "neutral"}, "must be a list"),
        ({"data": ROWS, "foils": ["nuetral"]}, "Did you mean"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(rather.RatherError, match=message):
        rather.rank_foils(tiny.model("bert", "classifier"), **arguments)


def test_the_command(cli, tmp_path):
    folder = tiny.save(tmp_path / "model", "bert", "classifier")
    (tmp_path / "rows.txt").write_text("\n".join(ROWS))
    ran = cli("rank-foils", folder, "--data", tmp_path / "rows.txt", "--pronouns", "--json")
    twin = rather.rank_foils(rather.load(folder), data=tmp_path / "rows.txt", pronouns=True)
    assert json.loads(ran.out) == twin.to_dict()
    assert "{she}" in cli("rank-foils", folder, TEXT, "--span", "she").out
    assert cli("rank-foils", "never-loaded", "--pronouns").code == 2


@pytest.mark.real
def test_names_are_found_past_the_taggers_length():
    text = "Ada Lovelace lives in Paris. " + "It rains there. " * 150 + "So says Tom Baker."
    assert found({"names": "dslim/bert-base-NER"}, text) == ["Ada Lovelace", "Tom Baker"]
