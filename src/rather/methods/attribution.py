"""What a method returns, and how a method is found from its name."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass

from rather.core.units import Unit
from rather.models.decision import Decision, Scores, settle


@dataclass(frozen=True)
class Attribution:
    units: Sequence[Unit]
    # [foil, unit]
    scores: Scores
    completeness_errors: Scores | None = None
    standard_errors: Scores | None = None
    # For the first foil: the token that each unit's most harmful swap took out, and put in.
    swaps: Sequence[tuple[str, str]] = ()


def attribute(decisions: Sequence[Decision]) -> list[Attribution]:
    """Each decision's attribution, by the method that its settings name."""
    done: dict[Decision, Attribution] = {}
    for name in dict.fromkeys(decision.settings.method for decision in decisions):
        method = importlib.import_module(f"rather.methods.{name.replace('-', '_')}")
        some = [decision for decision in decisions if decision.settings.method == name]
        done.update(zip(some, method.attribute(some), strict=True))
    settle(decisions)
    return [done[decision] for decision in decisions]
