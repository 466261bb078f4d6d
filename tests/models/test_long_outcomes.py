"""A long outcome takes work in proportion to its length, and an overlong one is refused at once."""

import random
import tracemalloc

import numpy as np
import pytest
import torch

import rather
from rather.core.settings import Settings
from rather.models.events import Contrast, begins_with, steps_of
from rather.models.readout import Readout
from tests import tiny


@pytest.mark.parametrize("side", ["fact", "foil"])
def test_an_overlong_outcome_is_refused_in_little_memory(side):
    lm = tiny.model("gpt2", "causal-lm")
    tracemalloc.start()
    try:
        with pytest.raises(rather.RatherError, match="limit is 512"):
            lm.explain("It is", **{"fact": "no", "foil": "yes", side: "the dog " * 2500})
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_ways_of_leaving_an_outcome_share_its_steps():
    assert len(list(steps_of(begins_with([()], [tuple(range(500))])))) < 2 * 500


@pytest.mark.parametrize("seed", range(20))
def test_outcomes_and_the_rest_sum_to_one(seed):
    draw = random.Random(seed)
    group = {tuple(draw.choices(range(2), k=9)) for _ in range(3)}
    readout = Readout(Contrast(begins_with(group), [begins_with([()], group)]), Settings())
    values, after = [], {}
    for want in readout.full.wants:
        after[want.context] = odds = np.random.default_rng(want.context).dirichlet([9, 9, 1])
        values += [*odds[want.columns], *(1 - odds[list(s)].sum() for s in want.exclusions), 1]
    read = readout.log_probabilities(torch.tensor(values).log())
    expected = sum(np.prod([after[ids[:n]][ids[n]] for n in range(9)]) for ids in group)
    assert [read.fact.exp().item(), read.foil.exp().item()] == pytest.approx(
        [expected, 1 - expected]
    )
