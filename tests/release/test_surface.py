"""A program written against a release keeps working."""

import inspect
import re
import typing

import pytest

import rather
from tests.release import reference, surface


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_released_is_lost_or_changed(current):
    assert not surface.breaks(surface.released(), current)


def test_the_reference_lists_the_options_as_they_are_declared():
    written = reference.PAGE.read_text("utf-8")
    assert reference.current() == written, "Run: python -m tests.release.reference"


def test_a_break_is_noticed():
    old = {"f()": ["0:a!", "b=1"], "g()": []}
    assert not surface.breaks(old, {**old, "f()": ["0:a!", "b=1", "c=None"], "h()": ["0:a!"]})
    assert surface.breaks(old, {"f()": ["0:a!", "b=2", "c!"]}) == [
        "g() is gone",
        "f() lost b=1",
        "f() needs c!",
    ]


def test_every_public_name_can_be_imported():
    assert {"load", "study"} < {name for name in rather.__all__ if getattr(rather, name)}


def public_functions():
    found = [getattr(module, name) for module in (rather, rather.study) for name in module.__all__]
    found += [each for name, each in vars(rather.Model).items() if not name.startswith("_")]
    return list(filter(inspect.isfunction, found))


@pytest.mark.parametrize("function", public_functions(), ids=lambda each: each.__qualname__)
def test_help_and_editors_show_every_parameter(function):
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            (group,) = typing.get_args(parameter.annotation)
            assert all(f"    {option}: " in function.__doc__ for option in group.__annotations__)
        else:
            assert name == "self" or re.search(rf"\b{name}[:`]", function.__doc__), name
