"""score(input) − score(input with the whole unit erased)."""

from collections.abc import Iterator, Sequence

from rather.methods.attribution import Attribution
from rather.methods.coarse_to_fine import refine
from rather.models.decision import Decision, scores_of


def attribute(decisions: Sequence[Decision]) -> Iterator[Attribution]:
    affordable = [decision for decision in decisions if not _over_budget(decision)]
    erasures = [[(), *([unit] for unit in decision.units)] for decision in affordable]
    scores = dict(zip(affordable, scores_of(affordable, erasures, bounds=True), strict=True))
    for decision in decisions:
        if decision in scores:
            yield Attribution(decision.units, (scores[decision][0] - scores[decision][1:]).T)
            continue
        found, _ = refine(decision, budget := decision.budget or 0)
        decision.warn(
            f"The input has {len(decision.units):,} units, so erasure went from passages to their "
            f"parts in {budget} passes. Those that mattered less are scored whole. "
            f"`budget={decision.cost(len(decision.units) + 1)}` scores every unit."
        )
        yield found


def _over_budget(decision: Decision) -> bool:
    budget = decision.budget
    return budget is not None and len(decision.units) + 1 > budget
