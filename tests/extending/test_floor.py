"""What import-linter cannot see: attributes that reach below the floor."""

import ast
from pathlib import Path

import pytest

import rather

ROOT = Path(rather.__file__).parent
ABOVE = [
    file
    for name in ("rows", "features", "explorer", "cli")
    for file in ROOT.glob(f"{name}/**/*.py")
]


def trespasses(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute):
            private = node.attr.startswith("_") and ast.unparse(node.value).endswith("model")
            if private or node.attr == "backend":
                yield ast.unparse(node)
        elif isinstance(node, ast.Compare) and ast.unparse(node.left).endswith(".task"):
            yield ast.unparse(node)


def test_nothing_above_the_floor_reaches_a_backend_or_asks_for_its_task():
    found = {file.name: list(trespasses(file.read_text("utf-8"))) for file in ABOVE}
    assert len(found) > 30 and not {name: lines for name, lines in found.items() if lines}


@pytest.mark.parametrize("code", ["model.backend", "self._model._flip()", "m.info.task == 'a'"])
def test_a_trespass_is_noticed(code):
    assert list(trespasses(code))
