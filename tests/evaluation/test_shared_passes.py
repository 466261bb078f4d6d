"""The experiments share passes between methods. Their scores must be the library's."""

import pytest

from experiments import blimp_scores
from tests import tiny

PAIRS = [("Can you stop the zebra from", "barking", "crying at"), ("The keys", "the", "is")]


@pytest.mark.parametrize("task", ["talk", "swap", "shapley"])
def test_scores_are_those_of_explain(task):
    model = tiny.model("gpt2", "causal-lm")
    work, marker = blimp_scores.TASKS[task]
    found = list(work(model, PAIRS))
    assert sorted(n for n, contender, *_ in found if contender == marker) == [0, 1]
    for n, contender, _, margin, scores in found:
        alone = model.explain(*PAIRS[n], bos=True, **vars(contender))
        assert [margin, *scores] == pytest.approx([alone.margin, *alone.scores], rel=1e-3, abs=1e-4)
