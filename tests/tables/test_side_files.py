"""Foils, rationales and files without a header, as people save them."""

import json

import openpyxl
import pytest

import rather
from rather.features.clusters.words import read_foils
from rather.tables import read_examples

FOILS = ["she", "her", "they"]
SAVED = {
    "lines.txt": "she\nher\nthey\n",
    "header.csv": "word,count\r\nshe,10\r\nher,9\r\nthey,3\r\n",
    "bare.csv": "she,10\nher,9\nthey,3\n",
    "single.csv": "\ufefffoil\nshe\nher\nthey\n",
    "list.json": json.dumps(FOILS),
    "rows.jsonl": "\n".join(json.dumps({"foil": each, "n": 1}) for each in FOILS),
}


@pytest.mark.parametrize("name", [*SAVED, "book.xlsx"])
def test_a_foils_file(name, tmp_path):
    if name in SAVED:
        (tmp_path / name).write_text(SAVED[name], "utf-8")
    else:
        book = openpyxl.Workbook()
        for row in [("word", "count"), *((each, 1) for each in FOILS)]:
            book.active.append(row)
        book.save(tmp_path / name)
    assert read_foils(tmp_path / name, 10, print) == FOILS
    with pytest.raises(rather.RatherError, match="more than 1 "):
        read_foils(tmp_path / name, 1, print)


def aligned(evidence, **options):
    model = rather.wrap(lambda ts: [0.5 + 0.4 * ("good" in t) for t in ts], labels=["no", "yes"])
    rows = [{"text": "I think it is good, really", "evidence": evidence, "label": "yes"}]
    return rather.evaluate_alignment(model, rows, plain=False, **options).to_frame()


@pytest.mark.parametrize(
    ("evidence", "format"), [([4], "words"), ([0, 0, 0, 0, 1, 0], "mask"), (["good"], "phrases")]
)
def test_named_evidence_equals_its_offsets(evidence, format):
    assert aligned(evidence, evidence_format=format).equals(aligned([14, 18]))


def test_word_indices_are_not_read_as_offsets():
    with pytest.raises(rather.RatherError, match="cuts a word"):
        aligned([4, 5])


def test_text_and_label_without_a_header(tmp_path):
    rows = [
        (f"This film is number {n}, and it was fine.", "pos" if n % 2 else "neg") for n in range(9)
    ]
    (path := tmp_path / "data.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in rows))
    assert [(each.input, each.label) for each in read_examples(path)] == rows
