import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import rather
from rather import RatherError
from rather.core import progress
from rather.jobs import Folder, Item
from rather.rows.jobs import open_job
from tests import tiny

TEXTS = ["the dog", "a cat", "the keys", "stop it"]


def by_length(scale=1):
    return rather.wrap(lambda texts: [1 / (2 + scale * len(t)) for t in texts], labels=["a", "b"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_bytes(cli, checkpoint, table, parts_of, tmp_path):
    out, whole = tmp_path / "out", tmp_path / "whole"
    command = ["run", checkpoint, table(400), "--part-size", "4", "--out"]
    process = subprocess.Popen([sys.executable, "-m", "rather", *command, out])
    try:
        while not (out / "parts/000002.jsonl.gz").exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(signal.SIGSTOP)
        assert "Another process is writing" in cli(*command, out).err
    finally:
        process.kill()
        process.wait()
    with pytest.raises(RatherError, match="unfinished"):
        rather.read_run(out)
    # What a kill in the middle of a write leaves.
    (out / "parts" / f".{'0' * 32}.partial.gz").write_bytes(b"\x1f\x8b")
    first = (out / "parts/000000.jsonl.gz").stat().st_ino

    assert "Resuming" in cli(*command, out).err
    assert cli(*command, whole).code == 0
    assert parts_of(out) == parts_of(whole)
    assert [row.id for row in rather.read_run(out).rows()] == [f"r{n}" for n in range(400)]
    assert (out / "parts/000000.jsonl.gz").stat().st_ino == first
    assert "finished already" in cli(*command, out).err


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (KeyboardInterrupt(), 130, "the same command resumes"),
        (OSError(errno.ENOSPC, "No space left on device"), 2, "No space left on device"),
    ],
)
@pytest.mark.slow
def test_a_broken_write_loses_only_its_own_part(
    fault, code, message, cli, checkpoint, table, parts_of, monkeypatch, tmp_path
):
    command = "run", checkpoint, table(30), "--part-size", 8, "--out"
    write, count = Path.write_bytes, iter(range(99))

    def third_fails(path, data):
        if next(count) == 2:
            write(path, data[:50])
            raise fault
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", third_fails)
    ran = cli(*command, tmp_path / "out")
    assert ran.code == code and message in ran.err and len(parts_of(tmp_path / "out")) == 2
    assert cli(*command, tmp_path / "out").code == cli(*command, tmp_path / "whole").code == 0
    assert parts_of(tmp_path / "out") == parts_of(tmp_path / "whole")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": [*TEXTS[:3], "stop!"]}, "other data"),
        ({"data": TEXTS[::-1]}, "other data"),
        ({"ngrams": 2}, "ngrams 1, not 2"),
        ({"foil": "b"}, "foil unset, not 'b'"),
        ({"part_size": 3}, "part_size 2, not 3"),
        ({"model": by_length(2)}, "answers have changed"),
    ],
)
def test_another_job_is_refused(change, message, parts_of, tmp_path):
    job = {"model": by_length(), "data": TEXTS, "out": tmp_path, "part_size": 2}
    rather.run(**job)
    before = parts_of(tmp_path), (tmp_path / "manifest.json").read_bytes()
    with pytest.raises(RatherError, match=message):
        rather.run(**job | change)
    assert before == (parts_of(tmp_path), (tmp_path / "manifest.json").read_bytes())


def test_another_column_is_refused(tmp_path):
    rows = [{"a": "the dog", "b": "a cat"}]
    rather.run(by_length(), rows, tmp_path, text_column="a")
    with pytest.raises(RatherError, match="columns"):
        rather.run(by_length(), rows, tmp_path, text_column="b")


def test_new_weights_under_the_old_name_are_refused(tmp_path):
    folder = tiny.save(tmp_path / "model", "bert", "classifier")
    rather.run(folder, TEXTS, tmp_path / "out")
    network, _ = tiny.build("bert", "classifier")
    with torch.no_grad():
        network.classifier.weight[1, 2] += 1e-3
    network.save_pretrained(folder)
    with pytest.raises(RatherError, match="weights"):
        rather.run(folder, TEXTS, tmp_path / "out")


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_of_other_things_is_left_untouched(name, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(RatherError, match="holds other files"):
        rather.run(by_length(), TEXTS, tmp_path)
    with pytest.raises(RatherError, match="as a folder"):
        rather.run(by_length(), TEXTS, tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "{}")]


def test_damaged_or_foreign_parts_and_newer_manifests_are_refused(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    rather.run(by_length(), TEXTS, theirs, ngrams=2)
    wanted = list(rather.run(by_length(), TEXTS, ours))
    part = ours / "parts/000000.jsonl.gz"
    part.write_bytes(part.read_bytes()[:-9])
    with pytest.raises(RatherError, match="is damaged"):
        list(rather.read_run(ours))
    shutil.copy(theirs / "parts" / part.name, part)
    with pytest.raises(RatherError, match="not this job's"):
        list(rather.read_run(ours))
    part.unlink()
    assert list(rather.run(by_length(), TEXTS, ours)) == wanted

    manifest = ours / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
    with pytest.raises(RatherError, match="Upgrade"):
        rather.run(by_length(), TEXTS, ours)


def test_a_job_of_arrays_does_only_its_missing_parts(tmp_path):
    asked, reports = [], []

    def squares(model, items):
        asked.append([item["n"] for item in items])
        return [{"square": np.array([item["n"] ** 2])} for item in items]

    def items():
        return (Item({}, {"input": "a", "n": n}) for n in range(10))

    def job():
        with open_job("squares", by_length(), tmp_path, {}) as runner:
            size = {"size": 10, "part_size": 4}
            runner.run(squares, items, input_fingerprint="", settings={}, **size)

    job()
    (tmp_path / "parts/000001.safetensors").unlink()
    with progress.watching(lambda *report: reports.append(report)):
        job()
    assert asked[3:] == [[4, 5, 6, 7]] and reports == [(0, 4), (4, 4)]
    stored = np.concatenate([record["square"] for record in Folder(tmp_path).records()])
    assert stored.tolist() == [n * n for n in range(10)]
    with pytest.raises(RatherError, match="written by `rather squares`"):
        rather.run(by_length(), TEXTS, tmp_path)
