"""A new kind of model and a new feature are one file each, and need no change in the package."""

import pytest

import rather
from rather.core import registry
from tests import tiny
from tests.extending import toy_feature
from tests.extending.toy_backend import Counting


def test_a_backend(tmp_path):
    model = rather.Model(Counting())
    e = model.explain("the dog and the dog saw a cat")
    assert (e.fact, e.foil) == ("dog", "cat")
    assert e.scores == pytest.approx([0, 1, 0, 0, 1, 0, 0, -1])
    assert model.flip("dog dog cat").text == "cat"
    rows = [{"text": "a dog", "label": "cat"}, {"text": "a key", "label": "key"}]
    assert rather.errors(model, rows, tmp_path).accuracy == 0.5


def test_a_feature(cli, tmp_path):
    registry.register(toy_feature.FEATURE)
    try:
        assert "dog" in str(toy_feature.confidence(rather.Model(Counting()), "a dog"))
        checkpoint, page = tiny.save(tmp_path / "m", "bert", "classifier"), tmp_path / "page.html"
        ran = cli("confidence", checkpoint, "a film", "--json", "--html", page)
        (stored := tmp_path / "result.json").write_text(ran.out)
        result = rather.read(stored)
        assert result == toy_feature.confidence(checkpoint, "a film")
        assert result.label in page.read_text() and result.label in cli("show", stored).out
        assert "What it reads" in (flags := cli("confidence", "--help").out) and "--bos" in flags
    finally:
        registry.FEATURES.remove(toy_feature.FEATURE)
