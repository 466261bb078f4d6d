"""A stored part vouches for its rows and its bytes, and a bad row costs only itself."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import rather
from rather import RatherError
from rather.rows import jobs
from tests import tiny
from tests.analysis import planted_groups as planted
from tests.release.unfinished_jobs import JOBS

TEXTS = [f"row number {n}" for n in range(40)]


def model(function=lambda text: 1 / (2 + len(text))):
    return rather.wrap(lambda texts: list(map(function, texts)), labels=["a", "b"])


@pytest.mark.slow
def test_rows_of_a_file_that_was_edited_meanwhile_are_never_kept(tmp_path):
    data, texts = tmp_path / "data.txt", [f"row {n} {'.' * 60}" for n in range(3000)]
    data.write_text(original := "\n".join(texts))

    def editing(text):
        if text == texts[200]:
            data.write_text(original.replace("row", "ROW"))
        return 0.7

    job = {"data": data, "out": tmp_path / "out", "unit": "line"}
    with pytest.raises(RatherError, match="changed"):
        rather.run(model(editing), **job)
    data.write_text(original)
    assert [e.segments[0].text for e in rather.run(model(lambda _: 0.7), **job)] == texts


def test_zeroed_bytes_in_a_part_of_arrays_are_found_and_done_again(tmp_path):
    lines = [f"{a} {b} the key is here dog" for a in tiny.WORDS[:8] for b in tiny.WORDS[:4]]
    job = {"fact": "dog", "foils": 30, "clusters": 2, "out": tmp_path}
    expected = rather.cluster(planted.language_model(), lines, **job)
    part = max((tmp_path / "parts").iterdir(), key=lambda path: path.stat().st_size)
    whole = part.read_bytes()
    part.write_bytes(whole[:-600] + bytes(512) + whole[-88:])
    notes = []
    again = rather.cluster(planted.language_model(), lines, note=notes.append, **job)
    assert again.to_dict() == expected.to_dict() and any("damage" in note for note in notes)


@pytest.mark.parametrize("content", [b"", b"\0" * 99, b'{"format": "rather.job", "vers'])
def test_a_damaged_manifest_is_called_that(content, tmp_path):
    rather.run(model(), TEXTS, tmp_path)
    (tmp_path / "manifest.json").write_bytes(content)
    for call in (lambda: rather.read_run(tmp_path), lambda: rather.run(model(), TEXTS, tmp_path)):
        with pytest.raises(RatherError, match=r"manifest\.json is damaged"):
            call()


def test_a_row_on_which_a_function_raises_is_a_bad_row(tmp_path):
    run = rather.run(
        model(lambda text: 1 / (1 + len(text)) + 0 / len(text)), [*TEXTS, "x"], tmp_path
    )
    (bad,) = (row for row in run.rows() if row.problem)
    assert bad.line == 41 and "ZeroDivisionError" in bad.problem and "empty text" in bad.problem
    assert len(list(run)) == 40


def test_a_function_that_always_raises_stops_the_job(tmp_path):
    with pytest.raises(RatherError, match=r"nearly every row[^$]*line \d"):
        rather.run(model(lambda text: 1 / 0), TEXTS, tmp_path)


def test_slight_noise_does_not_block_resuming(tmp_path):
    rng = np.random.default_rng(0)
    noisy = model(lambda text: 1 / (2 + len(text)) + 1e-5 * rng.random())
    rather.run(noisy, TEXTS, tmp_path, part_size=8)
    (tmp_path / "parts/000001.jsonl.gz").unlink()
    assert len(list(rather.run(noisy, TEXTS, tmp_path, part_size=8))) == 40


def test_joining_rows_from_before_a_correction_says_so(tmp_path, monkeypatch):
    released = Path(__file__).parents[1] / "release/unfinished/0.1.0"
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "jobs"))
    JOBS["run"]("run")
    assert "4 rows were computed by an earlier" in " ".join(
        rather.read_run("run").summary().warnings
    )


def test_rays_workers_load_with_the_same_options(checkpoint, monkeypatch, tmp_path):
    def workers(loader, *_):
        assert loader().backend.network.batch_tokens == 77
        assert "trust_remote_code" in loader.args[0].keywords
        raise RatherError("loaded")

    monkeypatch.setattr(jobs, "ray_workers", workers)
    with pytest.raises(RatherError, match="loaded"):
        rather.run(rather.load(checkpoint, batch_tokens=77), TEXTS, tmp_path, ray="local")
