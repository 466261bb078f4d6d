"""Classifiers that are built round another model: zero-shot pipelines, and SetFit."""

from types import SimpleNamespace

import numpy as np
import pytest
import transformers

import rather
from rather import RatherError
from rather.models.hf.identity import fingerprint
from tests import tiny
from tests.models.contract import Contract
from tests.models.heads import save_embedder

TEXT, LABELS = "the big dog is here", ["film", "a red house", "cat"]


def pipeline(architecture="bert", **options):
    network, tokenizer = tiny.parts(architecture, "classifier")
    return transformers.pipeline(
        "zero-shot-classification", network, tokenizer=tokenizer, **options
    )


def scores(chooser, text, labels=LABELS):
    answer = chooser(text, labels)
    return np.array([answer["scores"][answer["labels"].index(label)] for label in labels])


@pytest.mark.parametrize(
    ("architecture", "options"),
    [("bert", {}), ("bart", {"hypothesis_template": "It is {}"}), ("bert", {"multi_label": True})],
)
def test_the_scores_are_the_pipelines(architecture, options):
    chooser = pipeline(architecture, **options)
    model = rather.wrap(chooser, labels=LABELS)
    assert model.predict([TEXT]).probabilities[0] == pytest.approx(scores(chooser, TEXT), abs=1e-5)

    def margin(text):
        film, _, cat = scores(chooser, text)
        return np.log(film / cat)

    e = model.explain(TEXT, "film", "cat", erase="delete")
    shorter = (" ".join(w for w in TEXT.split() if w != gone) for gone in TEXT.split())
    assert e.scores == pytest.approx([margin(TEXT) - margin(text) for text in shorter], abs=1e-4)


def test_a_mask_reaches_every_hypothesis():
    chooser = pipeline(candidate_labels="film, cat")
    whole, masked = (scores(chooser, t, ["film", "cat"]) for t in ("the dog", "the [MASK]"))
    e = rather.wrap(chooser).explain("the dog", "film", "cat")
    expected = np.log(whole[0] / whole[1]) - np.log(masked[0] / masked[1])
    assert e.scores[1] == pytest.approx(expected, abs=1e-4)


def test_one_label_stands_against_its_contradiction():
    found = rather.wrap(pipeline(), labels=["cat"]).explain(TEXT, "cat").fact_probability
    assert found == pytest.approx(scores(pipeline(), TEXT, ["cat"])[0], abs=1e-5)


def test_labels_and_template_are_needed_and_identify_it():
    with pytest.raises(RatherError, match="candidate labels, and this one has none"):
        rather.wrap(pipeline())
    with pytest.raises(RatherError, match="hypothesis_template"):
        rather.wrap(pipeline(hypothesis_template="It is"), labels=LABELS)
    choosers = pipeline(), pipeline(hypothesis_template="It is {}")
    assert len({fingerprint(rather.wrap(c, labels=LABELS).backend) for c in choosers}) == 2


class TestTheContract(Contract):
    @pytest.fixture
    def asked(self):
        return rather.wrap(pipeline(), labels=LABELS), TEXT, "film", "cat"


@pytest.mark.parametrize("sign", ["config_setfit.json", "model_head.pkl"])
def test_a_setfit_folder_is_refused_with_the_line_that_works(sign, tmp_path):
    (save_embedder(tmp_path) / sign).write_text("{}")
    with pytest.raises(RatherError, match=r"rather\.wrap\(setfit\.SetFitModel\.from_pretrained"):
        rather.load(tmp_path)
    assert rather.load(tmp_path, task="ranker").info.task == "ranker"


class SetFit:
    """The attributes of setfit.SetFitModel that say what its columns are."""

    def __init__(self, row, classes, labels, strategy=None):
        self.row, self.labels, self.multi_target_strategy = row, labels, strategy
        self.model_head = SimpleNamespace(**{} if classes is None else {"classes_": classes})

    def predict_proba(self, texts):
        return np.array([self.row] * len(texts))


@pytest.mark.parametrize(
    "model",
    [
        SetFit([0.2, 0.8], np.array(["bad", "good"]), ["good", "bad"]),
        SetFit([0.2, 0.8], np.array([0, 2]), ["bad", "unseen", "good"]),
        SetFit([0.8, 0.2], None, ["good", "bad"]),
        SetFit([0.8, 0.7], np.array([0, 1]), ["good", "long"], "one-vs-rest"),
        SetFit([[0.2, 0.8], [0.3, 0.7]], [np.array([0, 1])] * 2, ["good", "long"], "multi-output"),
    ],
)
def test_a_setfit_models_columns_get_their_own_labels(model):
    assert rather.wrap(model).explain(TEXT, "good").fact_probability == pytest.approx(0.8)
