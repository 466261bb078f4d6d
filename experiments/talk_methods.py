"""The talk's three methods, contrastive and plain, from shared passes.

`rather evaluate alignment` gives the same scores at about twice the cost, as a test checks.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from rather.models.decision import Decision
from rather.models.hf.backend import NetworkBackend
from rather.models.hf.engine.backward import Goal, _Graph
from rather.models.readout import Readout, Scores

METHODS = ("erasure", "input-x-gradient", "gradient-norm")
_BATCH = 24


def talk_scores(
    backend: NetworkBackend, decisions: Sequence[Decision]
) -> Iterator[tuple[Decision, float, Scores]]:
    """Each decision's margin and its scores [method, contrastive or plain, unit], in any order."""

    def kind(decision: Decision) -> tuple[bool, int]:
        return _single_tokens(decision), len(decision.encoded.tokens) + decision.sides.room

    # Pairs of single tokens need two logits, and the others need the whole vocabulary.
    for _, alike in itertools.groupby(sorted(decisions, key=kind), _single_tokens):
        some = list(alike)
        for start in range(0, len(some), _BATCH):
            yield from _batch(backend, some[start : start + _BATCH])


def _single_tokens(decision: Decision) -> bool:
    return decision.sides.room == 0


def _batch(
    backend: NetworkBackend, decisions: Sequence[Decision]
) -> Iterator[tuple[Decision, float, Scores]]:
    readouts = [
        (d.readout, Readout(d.sides.contrast, d.settings.but(contrastive=False))) for d in decisions
    ]

    def query(decision: Decision, erased: Sequence):
        plan = decision.readout.lean if _single_tokens(decision) else decision.readout.full
        return decision.query(erased)[0]._replace(plan=plan)

    erased = backend.values(query(d, [unit]) for d in decisions for unit in d.units)
    erasures = [np.stack([next(erased) for _ in d.units]) for d in decisions]

    jobs = [
        Goal(backend.probe(query(d, ())), d.readout.scalars, 1, len(d.encoded.tokens))
        for d in decisions
    ]
    with backend.network.session(), torch.enable_grad():
        graph = _Graph(backend.network, jobs)
        gradients = [
            graph.nudges.gradient(
                torch.cat(
                    [r[side].scalars(v) for r, v in zip(readouts, graph.values, strict=True)]
                ),
                again=True,
            )
            for side in (0, 1)
        ]
    gradient = torch.stack(gradients, 1)
    dots = (gradient * graph.nudges.directions()[:, None]).sum(-1).numpy()
    norms = gradient.abs().sum(-1).numpy()

    for n, decision in enumerate(decisions):
        values = torch.cat([graph.values[n].detach()[None], torch.from_numpy(erasures[n])]).double()
        scalars = np.stack([readout.scalars(values)[:, 0].numpy() for readout in readouts[n]])
        groups = [list(decision.alignment.tokens(unit)) for unit in decision.units]
        summed = [np.stack([each[n][:, g].sum(1) for g in groups], 1) for each in (dots, norms)]
        yield decision, scalars[0, 0], np.stack([scalars[:, :1] - scalars[:, 1:], *summed])
