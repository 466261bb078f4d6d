"""The contrastive projection of Jacovi et al. (2021, equation 1), and what it alone changes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from rather.core.drops import estimates, ranked, rows_by_fact
from rather.core.effects import Effect, FoilRanking
from rather.core.errors import RatherError
from rather.core.outcomes import REST, Foil
from rather.features.concepts.affine import AffineMap
from rather.features.concepts.head import Head


def projection(head: Head, fact: str | int, foil: Foil = REST) -> AffineMap:
    """Keeps of a state only what tells `fact` from `foil`: its part along u = w_fact − w_foil.

    Against a group (`any_of`, `REST`) it keeps the span of each member's u. Every margin between
    the fact and those foils stays as it was.
    """
    table = head.log_probabilities(np.zeros_like(head.weight[:1]))
    alone = head.multi_label and foil is REST
    (of_fact,) = rows_by_fact(table, head.labels, fact, None if alone else [foil])
    return _onto(head, of_fact.fact, *of_fact.foils.values())


def rank_projections(
    states: ArrayLike,
    head: Head,
    *,
    fact: str | int | None = None,
    foils: Sequence[Foil] | None = None,
) -> FoilRanking:
    """For each foil, the symmetric KL divergence between the output with and without projection.

    Each is a mean over the rows predicted as the fact. The projection keeps the margin, so δ would
    be 0; the divergence is small where this one contrast holds most of the decision.
    """
    if head.multi_label:
        raise RatherError(
            "A multi-label model has no one distribution for a projection to change. Give a factor."
        )
    hidden = head.checked(states)
    table, effects = head.log_probabilities(hidden), []
    for of_fact in rows_by_fact(table, head.labels, fact, foils):
        predicted, p = hidden[of_fact.rows], table[of_fact.rows]
        divergences = []
        for foil in of_fact.foils.values():
            q = head.log_probabilities(_onto(head, of_fact.fact, foil)(predicted))
            divergences.append(((np.exp(p) - np.exp(q)) * (p - q)).sum(1))
        effects += [
            Effect(fact=head.labels[of_fact.fact], foil=name, **vars(mean))
            for name, mean in zip(of_fact.foils, estimates(np.array(divergences).T), strict=True)
        ]
    rows = sum({effect.fact: effect.rows for effect in effects}.values())
    return FoilRanking(effects=ranked(effects), measure="kl", rows=rows)


def _onto(head: Head, fact: int, foils: Sequence[int]) -> AffineMap:
    basis = orth(head.directions(fact, foils).T).T
    return AffineMap(method="projection", centre=np.zeros(basis.shape[1]), read=basis, keep=True)
