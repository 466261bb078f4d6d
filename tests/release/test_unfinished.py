"""A job that a release left unfinished is finished by every later one. Never edit the folders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rather
from rather.jobs import Folder
from rather.rows.witness import scored
from tests.release.unfinished_jobs import JOBS, prompted

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/release/unfinished/0.1.0", tmp_path / "jobs"))


def files(folder):
    kept = [Path(folder, "manifest.json"), *Path(folder, "parts").iterdir()]
    return {path: path.read_bytes() for path in kept}


@pytest.mark.parametrize("name", JOBS)
def test_it_resumes_and_nothing_stored_is_rewritten(name):
    before = files(name)
    assert Folder(name).finished() == [0, 2]
    JOBS[name](name)
    assert Folder(name).finished() == [0, 1, 2] and before.items() < files(name).items()


def test_it_resumes_after_a_new_field_a_new_setting_and_a_new_version(tmp_path):
    later = shutil.copytree(Path(rather.__file__).parent, tmp_path / "later/rather")
    for file, old, new in [
        (
            "core/explanation.py",
            "\n\n\n@dataclass(frozen=True)\nclass Cand",
            "\n    extra: int = 7{}",
        ),
        ("core/options.py", "    method: Ann", '    extra: Annotated[int, _method(7, "")]\n{}'),
        ("jobs/folder.py", "    kind: str  #", "    VERSION = 99\n{}"),
    ]:
        text = (later / file).read_text("utf-8")
        assert old in text
        (later / file).write_text(text.replace(old, new.format(old), 1), "utf-8")
    script = (
        "from tests.release.unfinished_jobs import *; assert 'later' in rather.__file__\n"
        "for name, job in JOBS.items(): job(name)\n"
        "print(*(len(list(rather.read_run(name))) for name in ('run', 'prompted', 'function')))"
    )
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (later.parent, ROOT)))}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | paths, capture_output=True
    )
    assert ran.stdout.split() == [b"6"] * 3, ran.stderr.decode()


def operators(folder):
    explanations = filter(None, map(scored, Folder(folder).records()))
    return {each["settings"]["erase"] for each in explanations}


@pytest.mark.parametrize("name", ["run", "prompted", "cluster"])
@pytest.mark.slow
def test_it_keeps_its_operator_and_a_new_job_records_todays(name):
    for _ in range(2):
        JOBS[name](name)
        assert operators(name) == {"zero"}
    JOBS[name]("new")
    assert operators("new") == {Folder("new").manifest.settings["erase"]} == {"delete"}


def test_its_operator_may_be_named_and_no_other():
    job = {"model": "model", "data": "data.csv", "out": "run", "part_size": 2}
    with pytest.raises(rather.RatherError, match="erase 'zero', not 'delete'"):
        rather.run(**job, erase="delete")
    assert len(list(rather.run(**job, erase="zero"))) == 6
    rather.run(**job, overwrite=True)
    assert operators("run") == {"delete"}


@pytest.mark.slow
def test_errors_keeps_a_default_that_has_changed_but_not_an_operator_that_was_named(monkeypatch):
    job = {"data": "data.csv", "part_size": 2}
    with monkeypatch.context() as earlier:
        earlier.setattr(type(prompted().backend), "erasers", ("zero", "delete"))
        rather.errors(prompted(), out="default", **job)
    Path("default/parts/000001.jsonl.gz").unlink()
    rather.errors(prompted(), out="default", **job)
    assert operators("default") == {"zero"}
    rather.errors(prompted(), out="named", erase="zero", **job)
    with pytest.raises(rather.RatherError, match="erase 'zero', not 'delete'"):
        rather.errors(prompted(), out="named", **job)
