"""The methods that differentiate a decision with respect to the word embeddings."""

from collections.abc import Iterator, Sequence

import numpy as np

from rather.methods.attribution import Attribution
from rather.models.abilities import Derivatives, Derived, Path
from rather.models.decision import Decision, scores_of
from rather.models.readout import Scores

# The share of the change that the scores may miss before the result warns.
_TOLERANCE = 0.05


def at_input(decision: Decision) -> Path:
    groups = [decision.alignment.tokens(unit) for unit in decision.units]
    return Path(decision.encoded, decision.readout, groups)


def derivatives_of(decisions: Sequence[Decision]) -> Derivatives:
    derivatives = decisions[0].backend.derivatives
    assert derivatives is not None, "a decision refuses a method that its model cannot serve"
    return derivatives


def slopes(decisions: Sequence[Decision], paths: Sequence[Path]) -> list[Scores]:
    """gradient · (embedding − baseline), as [foil, group] for each path."""
    return list(map(_noted, decisions, derivatives_of(decisions).slopes(paths)))


def norms(decisions: Sequence[Decision]) -> list[Scores]:
    paths = list(map(at_input, decisions))
    return list(map(_noted, decisions, derivatives_of(decisions).norms(paths)))


def _noted(decision: Decision, derived: Derived) -> Scores:
    if derived.unedited is not None:
        decision.unedited = derived.unedited
    return derived.scores


def times_input(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    """gradient · embedding, summed over the unit's tokens."""
    paths = list(map(at_input, decisions))
    for decision, scores in zip(decisions, slopes(decisions, paths), strict=True):
        yield Attribution(decision.units, scores)


def norm(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    """The L1 norm of the gradient, summed over the unit's tokens. It has no sign."""
    for decision, scores in zip(decisions, norms(decisions), strict=True):
        yield Attribution(decision.units, scores)


def integrated(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    """The path integral of the gradient, from the input with every unit erased to the input."""
    integrals = slopes(decisions, list(map(_path, decisions)))
    ends = scores_of(decisions, [[(), decision.parts] for decision in decisions])
    for decision, integral, (whole, erased) in zip(decisions, integrals, ends, strict=True):
        scores, total = integral[:, :-1], integral[:, -1]
        errors = total - (whole - erased)
        if np.any(np.abs(errors) > _TOLERANCE * np.abs(whole - erased) + 1e-4):
            decision.warn(
                "Integrated gradients did not converge: the scores miss the change that they "
                f"should add up to by {np.abs(errors).max():.3g}. Raise `steps`, or use erasure."
            )
        yield Attribution(decision.units, scores, errors)


def _path(decision: Decision) -> Path:
    """Gauss-Legendre points. The last group is all the tokens, since units may overlap."""
    everything = decision.alignment.tokens(*decision.parts)
    nodes, weights = np.polynomial.legendre.leggauss(decision.settings.steps)
    points = [
        (decision.fading(everything, float(node + 1) / 2), float(weight) / 2)
        for node, weight in zip(nodes, weights, strict=True)
    ]
    path = at_input(decision)
    return path._replace(groups=[*path.groups, everything], points=points)
