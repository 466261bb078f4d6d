import csv
import json
import random

import numpy as np
import pytest

import rather
from rather.features.concepts.concept import negation, overlap
from rather.latent import projection
from tests import tiny

QUICK = {"controls": 2}


def make_rows():
    chance, words = random.Random(0), ["dog", "cat", "film", "book", "house", "red", "big", "day"]
    return [
        {
            "premise": " ".join(chance.sample(words, 5)),
            "hypothesis": " ".join(chance.sample(words, 2) + ["not"] * (n % 3 == 0)),
            "label": chance.choice(tiny.LABELS),
            "negated": n % 3 == 0,
        }
        for n in range(210)
    ]


ROWS = make_rows()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RATHER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def model():
    return tiny.model("bert", "classifier")


def test_the_built_in_concepts():
    assert overlap(("The dog chased a red ball.", "A ball was chased by the DOG. "))
    assert not overlap(("The dog chased a ball.", "The dog chased a cat."))
    assert negation(("Yes.", "It isn’t.")) and negation("Nobody came")
    assert not negation(("It is not.", "A knot, a note and a want."))


@pytest.mark.slow
def test_every_source_of_one_concept_gives_one_answer(model):
    built_in = rather.concept(model, ROWS, "negation", **QUICK)
    assert built_in.prevalence[0].rows == 70
    for source in (
        {"concept_column": "negated"},
        {"pattern": r"\bnot\b", "segment": "hypothesis"},
        {"concept": lambda pair: "not" in pair[1]},
    ):
        assert rather.concept(model, ROWS, **source, **QUICK).effects == built_in.effects


def test_erasure_equals_the_model_with_the_eraser_hooked_in():
    import torch

    network, tokenizer = tiny.build("bert", "classifier")
    model = rather.wrap(network, tokenizer)
    report = rather.concept(model, ROWS[:90], "negation", fit_data=ROWS[90:], **QUICK)
    fitted = {(row["premise"], row["hypothesis"]) for row in ROWS[90:]}
    pairs = [p for row in ROWS[:90] if (p := (row["premise"], row["hypothesis"])) not in fitted]
    inputs = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
    with torch.no_grad():
        p = network(**inputs).logits.softmax(-1).numpy()
        network.classifier.register_forward_pre_hook(
            lambda _, h: torch.tensor(report.eraser(h[0])).float()
        )
        q = network(**inputs).logits.softmax(-1).numpy()
    for effect in report.effects:
        y, z = tiny.LABELS.index(effect.fact), tiny.LABELS.index(effect.foil)
        delta = p[:, y] / (p[:, y] + p[:, z]) - q[:, y] / (q[:, y] + q[:, z])
        assert effect.value == pytest.approx(np.mean(delta[p.argmax(1) == y]), abs=1e-5)


def test_hidden_states_and_their_projection_keep_the_models_margin(model):
    states, head = rather.hidden_states(model, ["a red dog", ("a dog", "a cat")])
    projected = projection(head, "neutral", "entailment")(states)
    margins = -np.diff(head.log_probabilities(projected)[:, 1::-1])[:, 0]
    assert margins[1] == pytest.approx(model.explain(("a dog", "a cat"), 1, 0).margin, abs=1e-5)


def test_a_second_concept_costs_no_pass_over_the_data():
    network, tokenizer = tiny.build("bert", "classifier")
    model, passes = rather.wrap(network, tokenizer), []
    rather.concept(model, ROWS, "negation", **QUICK)
    network.bert.register_forward_hook(lambda _, __, out: passes.append(len(out[0])))
    rather.concept(model, ROWS, pattern="dog", segment="hypothesis", **QUICK)
    assert sum(passes) == 3 + 8  # the checks on the layer, and on some stored states


def test_a_partial_input_model_sees_one_text_and_is_matched_by_name(model):
    def says(texts):
        assert all(isinstance(text, str) and len(text.split()) <= 3 for text in texts)
        return [[0.8, 0.1, 0.1] if "not" in text else [0.1, 0.8, 0.1] for text in texts]

    partial = rather.wrap(says, labels=["CONTRADICTION", "entailment", "neutral"])
    report = rather.concept(model, ROWS, partial_model=partial, **QUICK)
    right = [r for r in ROWS if r["label"] == ("contradiction" if r["negated"] else "entailment")]
    assert (report.prevalence[0].rows, report.prevalence[0].gold["neutral"]) == (len(right), 0)


def test_a_prompted_model_and_rows_without_a_value():
    lm = tiny.model("gpt2", "causal-lm").as_classifier("{text} Sentiment:", ["good", "bad"])
    rows = [{"text": r["premise"], "kind": r["premise"].split()[-1][:1].strip("h")} for r in ROWS]
    report = rather.concept(lm, rows, concept_column="kind", **QUICK)
    assert report.values == ("b", "c", "d", "f", "r") and report.eraser.rank == 4
    assert "no value" in report.warnings[-1] and not report.prevalence[0].gold


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give one concept"),
        ({"concept": "negation", "pattern": "a"}, "Give one concept"),
        ({"concept": "gender"}, "Unknown concept"),
        ({"concept_column": "gender"}, "no column"),
        ({"pattern": "zebra"}, "same value"),
        ({"concept": "overlap", "text_pair_column": ""}, "needs pairs"),
        ({"concept": "negation", "eraser": "missing.json"}, "Unknown eraser"),
        (
            {"partial_model": rather.wrap(lambda t: [0.5] * len(t), labels=["x", "y"])},
            "same labels",
        ),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(rather.RatherError, match=message):
        rather.concept(model, ROWS, **arguments)


@pytest.mark.slow
def test_the_command_saves_an_eraser_that_fits_only_its_model(cli, tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ROWS[0])
        writer.writeheader()
        writer.writerows(ROWS)
    own, other = (tiny.save(tmp_path / kind, kind, "classifier") for kind in ("bert", "roberta"))
    asked = [tmp_path / "rows.csv", "--concept-column", "negated", "--controls", 2, "--json"]
    first = json.loads(cli("concept", own, *asked, "--save-eraser", tmp_path / "e.json").out)
    again = json.loads(cli("concept", own, *asked, "--eraser", tmp_path / "e.json").out)
    assert first["effects"] == again["effects"] and "fitted earlier" in again["notes"][-1]
    assert "another model" in cli("concept", other, *asked, "--eraser", tmp_path / "e.json").err
