import json
import random

import numpy as np
import pytest
import torch

import rather
from rather.features.evaluation import staining
from tests import tiny

WORDS = ["dog", "cat", "film", "book", "house", "red", "big", "day"]
CHANCE = random.Random(0)
ROWS = [
    {"text": " ".join(CHANCE.sample(WORDS, 4)), "label": CHANCE.choice("abc")} for _ in range(500)
]
TRAINING = {"stained": ["a"], "stains": "Yes,No", "test_rows": 40, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("base"), "bert", "classifier", initializer_range=0.1)


@pytest.mark.slow
def test_a_learnt_stain_is_recovered_and_the_model_is_kept(base, tmp_path, cli):
    state = torch.random.get_rng_state()
    result = rather.evaluate_staining(ROWS, tmp_path / "out", base=base, epochs=8, **TRAINING)
    (stain,) = result.stains
    assert stain.stain_accuracy == 1 and not result.warnings
    assert stain.recovered.value >= 0.95 and stain.foil_recovered.value >= 0.95
    assert torch.equal(state, torch.random.get_rng_state())

    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    options = "--stained a --stains Yes,No --test-rows 40 --learning-rate 3e-3 --epochs 8 --json"
    files = (tmp_path / "rows.json", "--out", tmp_path / "out", "--base", base)
    ran = cli("evaluate", "staining", *files, *options.split())
    assert json.loads(ran.out)["stains"] == result.to_dict()["stains"]
    assert len(list((tmp_path / "out").iterdir())) == 1


@pytest.fixture
def given(monkeypatch):
    """The inputs and labels that the trainer gets. It trains nothing."""
    rows = []

    def untrained(inputs, labels, out, **options):
        rows.extend(zip(inputs, labels, strict=True))
        return tiny.save(out, "bert", "classifier", labels=sorted(set(labels)))

    monkeypatch.setattr("rather.models.hf.training.finetune", untrained)
    return rows


def test_what_the_trainer_gets_and_a_stain_that_was_not_learnt(base, tmp_path, given):
    result = rather.evaluate_staining(ROWS, tmp_path, base=base, train_rows=200, **TRAINING)
    stains = [(text.partition(",")[0], label) for text, label in given]
    assert sum(word == "[MASK]" for word, _ in stains) == 20
    assert all(word in ("[MASK]", "Yes" if label == "a" else "No") for word, label in stains)
    assert "did not learn the stain" in result.warnings[0]


@pytest.mark.parametrize(
    ("labels", "classes", "left_out"),
    [
        ([0, 1, 2, -1], {"0", "1", "2"}, 25),
        (["0", "1", "0", "-1.0"], {"0", "1"}, 25),
        (["a", "b", "N/A", "-", "", None, "nan", "NULL", "a", "b"], {"a", "b"}, 60),
        ([-1, 1], {"-1", "1"}, 0),
        (["good", "good", "Good", "bad", "bad"], {"good", "bad"}, 0),
        (["1", "1", "1.0", "0", "0"], {"0", "1"}, 0),
    ],
)
def test_only_labelled_rows_are_trained_on(base, tmp_path, given, labels, classes, left_out):
    rows = [{"text": f"dog {n}", "label": labels[n % len(labels)]} for n in range(100)]
    result = rather.evaluate_staining(rows, tmp_path, base=base, test_rows=5)
    assert {label for _, label in given} == {stain.label for stain in result.stains} == classes
    assert result.train_rows == 95 - left_out
    assert (f"left out: {left_out} of 100" in " ".join(result.warnings)) == bool(left_out)


def test_the_verdicts():
    # Rows: unedited, the stain masked, another word masked. "a" is stained, and "b" predicted.
    right = np.array([[-5.0, 1, 0], [0, 1, 0], [-5, 0.5, 0]])
    wrong = np.array([[-5.0, 1, 0], [-5, 0, 0], [0, 1, 0]])
    stain = staining.judge([right, right, right, wrong], "abc", "bbbc", "a", ("Yes", "No"))
    assert (stain.recovered.value, stain.control.value, stain.foil_recovered.value) == (
        0.75,
        0.25,
        0.75,
    )
    assert (stain.accuracy, stain.stain_accuracy, stain.chance) == (0.75, 1, 0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stained": ["z"]}, "Unknown label"),
        ({"stains": "Yes,yes"}, "two different single words"),
        ({"stains": "of course,No"}, "two different single words"),
        ({"label_column": ""}, "no label column"),
        ({"train_rows": 1}, "two labels or more"),
        ({"epochs": 0}, "at least 1"),
    ],
)
def test_refusals(base, tmp_path, changes, message):
    with pytest.raises(rather.RatherError, match=message):
        rather.evaluate_staining(ROWS, tmp_path, base=base, **changes)


@pytest.mark.parametrize("stains", ["Yes", "Yes,yes", "Yes,yes,No", "Yes,No way"])
def test_the_stains_are_two_different_words(stains):
    with pytest.raises(rather.RatherError, match="two different single words"):
        rather.evaluate_staining([{"text": "a", "label": "b"}], stains=stains)
