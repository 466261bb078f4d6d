"""The right output is read, in the right order, and one that cannot be trusted says so."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import rather
from tests import tiny

TEXTS, LABELS = ["good film", "bad film", "good book", "bad book"], ["pos", "neg", "pos", "neg"]


def fitted(estimator):
    return make_pipeline(CountVectorizer(), estimator).fit(TEXTS, LABELS)


def noisy(result):
    return any("Asked again" in warning for warning in result.warnings)


@pytest.mark.parametrize("labels", [None, ["pos", "neg"], ["neg", "pos"], ["POS", "NEG"]])
def test_an_estimators_classes_decide_the_order(labels):
    pipeline = fitted(LogisticRegression())
    for model in (pipeline, pipeline.predict_proba):
        e = rather.wrap(model, labels=labels).explain("good film", "pos", "neg")
        assert e.margin == pytest.approx(pipeline.decision_function(["good film"])[0])


def test_half_renamed_classes_in_another_order_are_refused():
    with pytest.raises(rather.RatherError, match="columns are neg, pos"):
        rather.wrap(fitted(LogisticRegression()), labels=["pos", "other"])


def test_a_frames_columns_decide_the_order():
    def frame(texts):
        return pd.DataFrame({"neg": 0.2, "pos": [0.8] * len(texts)})

    assert rather.wrap(frame, labels=["pos", "neg"]).predict(["a"]).predicted == ["pos"]


def test_raw_scores():
    pipeline = fitted(LinearSVC())
    e = rather.wrap(pipeline).explain("good film", "pos", "neg")
    assert e.margin == pytest.approx(pipeline.decision_function(["good film"])[0])
    assert "not calibrated" in e.warnings[0]
    model = rather.wrap(
        lambda texts: [[len(t), 2, -3] for t in texts], labels=["a", "b", "c"], logits=True
    )
    assert model.explain("one two", "a", "c").margin == pytest.approx(10)
    assert model.predict(["x"]).probabilities[0] == pytest.approx(softmax([1, 2, -3]))


def test_predict_equals_plain_passes():
    network, tokenizer = tiny.parts("bert", "classifier")
    inputs = ["a good film", ("the dog", "is here"), "no"]
    found = tiny.model("bert", "classifier").predict(iter(inputs))
    with torch.no_grad():
        each = ([i] if isinstance(i, str) else i for i in inputs)
        plain = torch.cat([network(**tokenizer(*t, return_tensors="pt")).logits for t in each])
    np.testing.assert_allclose(found.probabilities, plain.softmax(-1), atol=1e-5)
    assert found.predicted == [tiny.LABELS[n] for n in plain.argmax(1)]
    assert list(found.to_frame()) == ["predicted", *tiny.LABELS]


def test_predict_refuses_clearly():
    model = tiny.model("bert", "classifier")
    assert model.predict([]).probabilities.shape == (0, 3)
    for inputs, part in (("a text", "list of inputs"), (["a", " "], "Input 1: The text is empty")):
        with pytest.raises(rather.RatherError, match=part):
            model.predict(inputs)
    with pytest.raises(rather.RatherError, match="as_classifier"):
        tiny.model("gpt2", "causal-lm").predict(["a"])


def test_a_regression_head_shows_no_probabilities():
    parts = tiny.build("bert", "classifier", labels=["LABEL_0"], problem_type="regression")
    e = rather.wrap(*parts).explain("a good film")
    assert {e.fact, e.foil} == {"negative", "positive"}
    assert "%" not in str(e) and "likel" not in str(e)


def test_random_answers_are_called_noise():
    rng = np.random.default_rng(0)
    model = rather.wrap(lambda texts: rng.random(len(texts)), labels=["a", "b"])
    for _ in range(20):
        assert noisy(model.explain("one two three")) and noisy(model.flip("one two three"))


def test_slight_noise_is_measured_but_no_alarm():
    rng = np.random.default_rng(0)

    def function(texts):
        return np.array([0.9 if "good" in t else 0.2 for t in texts]) + 1e-6 * rng.random(
            len(texts)
        )

    e = rather.wrap(function, labels=["a", "b"]).explain("good film")
    assert 0 < e.noise < 1e-4 and not noisy(e)
    assert tiny.model("bert", "classifier").explain("a good day").noise is None
