"""`overwrite` replaces a job and nothing else, and no `out` leaves nothing behind."""

import gc
import tempfile

import pytest

import rather
from rather import RatherError
from rather.jobs import Folder
from tests.runs.test_changed_models import ROWS, TEXTS, first, model

CONTRARY = model(lambda text: 1 - first(text))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_it_gives_a_new_folders_files_and_keeps_the_users(tmp_path):
    out, fresh = tmp_path / "out", tmp_path / "fresh"
    rather.errors(model(), ROWS, out, part_size=4)
    mine = {"notes.txt": b"mine", "parts/notes.txt": b"mine too"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    for folder in (out, fresh):
        assert rather.errors(CONTRARY, ROWS[:9], folder, overwrite=True, warn=len).accuracy == 0
    assert contents(out) == contents(fresh) | mine and not (out / ".replacement").exists()


def test_another_command_takes_over_but_never_a_file_of_the_users(tmp_path):
    rather.errors(model(), ROWS, tmp_path)
    assert len(list(rather.run(model(), TEXTS, tmp_path, overwrite=True))) == 48
    assert set(contents(tmp_path)) == {"manifest.json", "parts/000000.jsonl.gz"}
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(RatherError, match="no part of the job"):
        rather.errors(model(), ROWS, tmp_path, overwrite=True)
    with pytest.raises(RatherError, match="holds other files"):
        rather.run(model(), TEXTS, tmp_path.parent, overwrite=True)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    "fault", [{"model": "no/such/folder/"}, {"foil": "typo"}, {"erase": "mask"}, {"part_size": 0}]
)
def test_a_refused_call_loses_nothing(fault, tmp_path):
    job = {"model": model(), "data": TEXTS, "out": tmp_path}
    rather.run(**job)
    before = contents(tmp_path)
    with pytest.raises(RatherError):
        rather.run(**job | fault, overwrite=True)
    assert contents(tmp_path) == before


def test_an_interrupted_replacement_keeps_the_old_job_and_resumes(tmp_path):
    def stopping(text):
        if text == TEXTS[40]:
            raise KeyboardInterrupt
        return 1 - first(text)

    old, notes = list(rather.run(model(), TEXTS, tmp_path)), []
    job = {"data": TEXTS, "out": tmp_path, "overwrite": True, "note": notes.append}
    for size in (8, 16):  # the second is another job, and takes the place of the first
        with pytest.raises(KeyboardInterrupt):
            rather.run(model(stopping), **job, part_size=size)
    assert list(rather.read_run(tmp_path)) == old
    assert list(rather.run(CONTRARY, **job, part_size=16)) == list(rather.run(CONTRARY, TEXTS))
    assert "Resuming: 32 of 48 rows are done." in notes


@pytest.mark.slow
def test_without_out_nothing_is_left_once_the_result_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert rather.errors(model(), ROWS).accuracy == 1
    rows = rather.run(model(), TEXTS).rows()
    gc.collect()
    assert len(list(rows)) == 48
    del rows
    gc.collect()
    assert not list(tmp_path.glob("rather-*"))


def test_the_commands(cli, checkpoint, table, tmp_path, monkeypatch):
    data = table(6)
    monkeypatch.chdir(tmp_path)
    ran = cli("run", checkpoint, data)
    assert "Facts and foils" in ran.out and "give --out" in ran.err
    assert list(tmp_path.iterdir()) == [data]
    command = "run", checkpoint, data, "--out", "out"
    assert cli(*command).code == 0 and "--overwrite" in cli(*command, "--ngrams", 2).err
    assert cli(*command, "--ngrams", 2, "--overwrite").code == 0
    assert Folder("out").manifest.settings["ngrams"] == 2
