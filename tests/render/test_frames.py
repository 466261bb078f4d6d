import sys

import pytest

from rather.core.errors import RatherError
from rather.core.explanation import stack
from tests.render import samples


def test_an_explanation_has_its_raw_scores_and_spans():
    table = samples.dog().to_frame()
    assert table["score"].tolist() == samples.SCORES
    assert [samples.DOG[row.start : row.end] for row in table.itertuples()] == list(table["text"])
    assert table.loc[4, ["text", "fact", "foil", "margin"]].tolist() == [
        *("dog", "barking", "crying", 2.824)
    ]


def test_a_matrix_has_every_foil_as_its_explanations_would():
    matrix = samples.matrix(12)
    twin = stack(matrix[row] for row in range(12)).to_frame()
    assert twin.pop("explanation").tolist() == [row for row in range(12) for _ in range(6)]
    assert matrix.to_frame().equals(twin)


def test_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(RatherError, match=r"\[pandas\]"):
        samples.dog().to_frame()
