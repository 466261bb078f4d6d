"""What a method returns, and how a method is found from its name."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rather.core.units import Unit
from rather.methods import checks
from rather.models.decision import Decision, score_unedited
from rather.models.readout import Scores


@dataclass(frozen=True)
class Attribution:
    units: Sequence[Unit]
    # [foil, unit]
    scores: Scores
    completeness_errors: Scores | None = None
    standard_errors: Scores | None = None
    # For the first foil: the token that each unit's most harmful swap took out, and put in.
    swaps: Sequence[tuple[str, str]] = ()


def attribute(decisions: Sequence[Decision], quick: bool = False) -> list[Attribution]:
    """Each decision's attribution, by the method that its settings name.

    With `quick`, a long input gets a budget. A job over a data set needs every unit's own score.
    """
    for decision in decisions if quick else ():
        decision.limit_cost()
    done: dict[Decision, Attribution] = {}
    for name in dict.fromkeys(decision.settings.method for decision in decisions):
        method = importlib.import_module(f"rather.methods.{name.replace('-', '_')}")
        some = [decision for decision in decisions if decision.settings.method == name]
        done.update(zip(some, method.attribute(some), strict=True))
    score_unedited(decisions)
    checks.spelling(decisions)
    checks.noise(decisions, [float(np.abs(done[decision].scores).max()) for decision in decisions])
    checks.sign(decisions, [(done[each].units, done[each].scores[0]) for each in decisions])
    return [done[decision] for decision in decisions]
