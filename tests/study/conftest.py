from dataclasses import replace

import numpy as np
import pytest

import rather
from rather.features.study import store
from rather.features.study.creating import schedules
from tests import tiny
from tests.study import scripted


@pytest.fixture(scope="session")
def lm():
    return tiny.model("gpt2", "causal-lm")


@pytest.fixture(scope="session")
def study(lm, tmp_path_factory):
    return rather.study.create(lm, scripted.rows(), tmp_path_factory.mktemp("study"), trials=20)


@pytest.fixture(scope="session")
def resized(study):
    def resize(participants, trials=20, **changes):
        made = schedules(trials, len(study.conditions), participants, np.random.default_rng(1))
        return replace(study, items=study.items[: 2 * trials], schedules=made, **changes)

    return resize


@pytest.fixture
def folder(study, tmp_path):
    """The study, with no responses."""
    store.create(tmp_path / "study", study)
    return tmp_path / "study"
