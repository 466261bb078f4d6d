"""Too few rows is a verdict of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import rather
from rather.features.evaluation.reports import stratified_mean
from rather.features.evaluation.staining import _digests
from tests import tiny
from tests.analysis import planted_groups

SAMPLES = Path(__file__).parents[1] / "release/samples/0.1.0"


def said(result):
    return " ".join(str(result).split())


def test_a_study_of_two_people():
    results = rather.read(SAMPLES / "study-results.json")
    assert len(results.too_few) == 3
    assert "Too few responses to tell whether explanations help." in said(results)


def test_alignment_on_one_row():
    assert "Too few rows to prefer a method." in said(rather.read(SAMPLES / "alignment.json"))


def test_a_small_group_that_happens_to_agree_does_not_narrow_the_interval():
    values = np.array([*np.tile([-1.0, 1.0], 200), 1, 1])
    lead = stratified_mean(values, np.array([0] * 400 + [1] * 2))
    assert lead.value == 0.5 and lead.low < 0


def test_a_stain_tested_on_four_rows():
    result = rather.read(SAMPLES / "staining.json")
    (stain,) = result.stains
    few = replace(result, stains=(replace(stain, recovered=replace(stain.recovered, rows=4)),))
    assert "Too few rows" in said(few) and "is the top word in" not in said(few)
    assert "Too few" not in said(result)


def test_a_stained_model_is_filed_under_its_bases_files(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"one")
    before = _digests(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"two")
    assert _digests(tmp_path) != before and _digests(tmp_path / "a/hub-name") == []


def test_clusters_of_eight_contexts():
    lines = [f"{word} the key is here dog" for word in tiny.WORDS[:8]]
    report = rather.cluster(planted_groups.language_model(), lines, fact="dog", foils=12)
    assert report["dog"].too_few
    assert "Too few contexts" in said(report) and "Too few contexts" in report.to_html()
