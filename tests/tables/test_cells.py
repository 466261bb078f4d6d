"""Lists and objects in cells, as the real libraries write them."""

import io
import json
import sys

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rather
from rather import RatherError
from rather.features.evaluation.evidence import evidence_spans
from rather.tables import read_examples, read_table
from rather.tables.cells import structured
from rather.tables.documents import documents_in_cell

CHAT = [{"role": "user", "content": 'It\'s "here"\nnow'}, {"role": "assistant", "content": "é\\"}]
ROW = {
    "documents": ["It's a cat.", 'Say "hi"\nnow', "x" * 80],
    "messages": CHAT,
    "choices": {"text": ["a", "b"], "label": ["A", "B"]},
    "numbers": [1, -2, 3],
    "reals": [1.0, -2.5, 1e-9],
    "truths": [True, False],
    "spans": [[0, 3], [4, 9]],
    "context": {"title": ["T", "U"], "sentences": [["a.", " b."], ["c."]]},
    "calls": [{"name": "f", "arguments": {"city": ["Bern"], "days": None}}],
    "nothing": [],
}


def by_datasets(rows):
    datasets.Dataset.from_list(rows).to_csv(file := io.BytesIO())
    return file.getvalue().decode()


WRITERS = {
    "datasets": by_datasets,
    "pandas": lambda rows: pd.DataFrame(rows).to_csv(index=False),
    "pandas from Parquet": lambda rows: pd.read_parquet(
        io.BytesIO(pd.DataFrame(rows).to_parquet())
    ).to_csv(index=False),
    "indented JSON": lambda rows: (
        pd.DataFrame(rows)
        .map(lambda c: json.dumps(c, indent=2) if isinstance(c, list | dict) else c)
        .to_csv(index=False)
    ),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    def save(rows):
        (path := tmp_path / "rows.csv").write_text(WRITERS[request.param](rows), "utf-8")
        return path

    return save


def test_every_cell_comes_back(saved):
    (row,) = read_table(saved([ROW]))
    assert {column: structured(cell) for column, cell in row.cells.items()} == ROW


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=6)
    | st.lists(st.integers(-(10**9), 10**9), max_size=40)
)
@pytest.mark.slow
def test_any_list_comes_back(items):
    array = np.array(items)
    for cell in (
        str(items),
        str(array),
        repr(array),
        str(list(array)),
        json.dumps(items, indent=1),
    ):
        assert structured(cell) == items
    assert structured(str({"a": np.array(items, object)})) == {"a": items}


@given(st.text("[]{}()'\",: \\.a1=-\n", max_size=25))
def test_any_text_is_read_or_refused(text):
    try:
        assert (value := structured(text)) is text or isinstance(value, list | dict)
    except RatherError as error:
        assert "list" in str(error)


@pytest.mark.parametrize(
    "text", ["[1] Smith, 2020", "[laughs]", "(a)", "(1)", "[...] and so", "{name}", "[[Oslo]] is"]
)
def test_prose_in_brackets_is_text(text):
    assert structured(text) is text and documents_in_cell(text)[0].text == text


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (str(np.arange(2000)), "NumPy left out"),
        (str(np.array(["a"] * 2000)), "NumPy left out"),
        ("['a', 'b", "starts as a list"),
        ("[" * 500 + "]" * 500, "nested"),
    ],
    ids=["numbers", "texts", "cut", "deep"],
)
def test_a_damaged_list_is_refused(cell, message):
    with pytest.raises(RatherError, match=message):
        structured(cell)


def test_a_saved_table_gives_the_examples_of_its_rows(saved):
    def read(data):
        return [(e.input, e.fact, e.label, e.problem) for e in read_examples(data)]

    for rows, expected in [
        ([{"prompt": CHAT, "fact": ["a"], "labels": [2]}], (CHAT, "a", "2", None)),
        ([{"messages": CHAT, "labels": [1, 2]}], (CHAT, None, "[1, 2]", None)),
        ([{"input": ["a", "b"], "id": 1}], (("a", "b"), None, None, None)),
        ([{"text": ["a", "b"]}], ("", None, None, "The column 'text' holds a list, not text.")),
    ]:
        assert read(saved(rows)) == read(rows) == [expected]


def test_a_text_that_happens_to_be_json_stays_text():
    for texts in (["a", "b", '["yes"]'], ['{"level": "warn"}'], ["[1, 2]"]):
        assert [e.input for e in read_examples(texts)] == texts


def test_several_labels_are_refused_as_such():
    examples = read_examples([{"text": "a", "label": "[0 1]"}])
    with pytest.raises(RatherError, match="one gold label, not a list"):
        examples.map_labels(["no", "yes"])


def test_documents_and_evidence_in_cells(saved):
    evidence = {"phrases": ["a cat", "dog"], "offsets": {"start": [0, 6], "end": [5, 9]}}
    (row,) = read_table(saved([ROW | evidence]))
    assert [d.text for d in documents_in_cell(row.cells["documents"])] == ROW["documents"]
    hotpot = documents_in_cell(row.cells["context"])
    assert [(d.title, d.text) for d in hotpot] == [("T", "a. b."), ("U", "c.")]
    assert evidence_spans(row.cells["phrases"], "phrases", ["a cat dog"]) == ["a cat", "dog"]
    assert evidence_spans(row.cells["offsets"], "offsets", ["a cat dog"]) == [(0, 0, 5), (0, 6, 9)]
    assert evidence_spans(row.cells["spans"], "offsets", ["the other"]) == [(0, 0, 3), (0, 4, 9)]


def test_a_prediction_shows_itself_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    prediction = rather.Prediction(("<b>", "yes"), np.tile([0.25, 0.75], (23, 1)))
    shown = prediction._repr_html_()
    assert "<td>yes</td><td>0.250</td>" in shown and "&lt;b&gt;" in shown and "3 more" in shown
