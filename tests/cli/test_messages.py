"""A message names the keyword in Python, and the flag on the command line."""

import ast
import re
from pathlib import Path

import pytest
import typer.main

import rather
from rather.cli import application
from rather.cli.spelling import as_flags
from rather.core.errors import spelling_options, worded

ROOT = typer.main.get_command(application())


def on_the_command_line(command, message):
    with spelling_options(as_flags(ROOT, command.split())):
        return worded(message)


@pytest.mark.parametrize(
    ("command", "python", "flags"),
    [
        ("explain", "`truncate=True`", "--truncate"),
        ("explain", "`erase='delete'`", "--erase delete"),
        ("explain", "`contrastive=False`", "--no-contrastive"),
        ("explain", "`foils`", "--foil"),
        ("explain", "`foils=['a b', 'c']`", "--foil 'a b' --foil c"),
        ("explain", "`foil=rather.REST`", "--rest"),
        ("explain", "`as_classifier`", "--template"),
        ("explain", "`budget=N`", "--budget N"),
        ("explain", "`chat_options={'a': False}`", """--chat-options '{"a": false}'"""),
        ("cluster", "`foils=50`", "--foils 50"),
        ("run", "`labels=['no', 'yes']`", "--labels no,yes"),
        ("run", "`labels={-1: 'no', 1: 'yes'}`", "--labels=-1=no,1=yes"),
        ("run", "`data` and `model`", "DATA and MODEL"),
        ("compare", "`data`", "--data"),
        ("show", "`text_column`, `header=False`", "--text-column, --no-header"),
        ("study create", "The model's `trials`, and users' `seed`", None),
    ],
)
def test_keywords_become_flags(command, python, flags):
    flags = flags or "The model's --trials, and users' --seed"
    assert on_the_command_line(command, f"Set {python}.") == f"Set {flags}."
    assert worded(python) == python


@pytest.mark.parametrize("text", ["`unit`", "it's `erase='x'`", "'`seed`' \"`out`\"", "\\"])
def test_a_users_text_is_not_rewritten(text):
    for quoted in (repr(text), f"“{text}”"):
        said = on_the_command_line("explain", f"No {quoted} in `rather run`. Use `span`.")
        assert said == f"No {quoted} in `rather run`. Use --span."


def test_an_error_names_the_flag(cli):
    assert "Error: --trials can be at most 500." in (
        cli("study", "create", "m", "d.csv", "--out", "o", "--trials", 501).err
    )


@pytest.mark.slow
def test_the_library_names_no_flag():
    root = Path(rather.__file__).parent
    for path in root.rglob("*.py"):
        if path.name != "command.py" and path.parent.name not in ("cli", "flags"):
            raised = (n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.Raise))
            assert not re.search(r"\s--[a-z]", " ".join(map(ast.unparse, raised))), path
