"""What the gradient methods share: asking a backend for the derivatives of decisions."""

from collections.abc import Sequence

from rather.core.errors import RatherError
from rather.models.abilities import Derivatives, Derived, Path
from rather.models.decision import Decision
from rather.models.readout import Scores


def at_input(decision: Decision) -> Path:
    groups = [decision.alignment.tokens(unit) for unit in decision.units]
    return Path(decision.encoded, decision.readout, groups)


def derivatives_of(decisions: Sequence[Decision]) -> Derivatives:
    derivatives = decisions[0].backend.derivatives
    assert derivatives is not None, "a decision refuses a method that its model cannot serve"
    return derivatives


def slopes(decisions: Sequence[Decision], paths: Sequence[Path]) -> list[Scores]:
    """gradient · (embedding − baseline), as [foil, group] for each path."""
    derivatives = derivatives_of(decisions)
    if any(decision.erase != "mask" for decision in decisions) and derivatives.scale_free:
        raise RatherError(
            "This model normalises its embeddings at once, so gradient × embedding is zero for "
            "every word. Use `method='erasure'` or `method='gradient-norm'`."
        )
    return list(map(_noted, decisions, derivatives.slopes(paths)))


def norms(decisions: Sequence[Decision]) -> list[Scores]:
    paths = list(map(at_input, decisions))
    return list(map(_noted, decisions, derivatives_of(decisions).norms(paths)))


def _noted(decision: Decision, derived: Derived) -> Scores:
    if derived.unedited is not None:
        decision.unedited = derived.unedited
    return derived.scores
