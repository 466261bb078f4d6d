"""Whether an erasure can be trusted: is the concept gone, and is the decision still there?"""

from collections.abc import Callable, Sequence

import numpy as np

from rather.latent import probes
from rather.latent.concept_report import Probing, Shares
from rather.latent.controls import Erasers, shuffled_within
from rather.latent.effects import ENOUGH_ROWS, decisions
from rather.latent.head import Floats, Integers, Mask

# Cohen's κ between the predictions before and after, under which the decision is destroyed.
_DESTROYED = 0.5


def probed(
    states: Floats, found: Erasers, values: Integers, strata: Integers, random: np.random.Generator
) -> Probing:
    """On held-out rows: on its own, LEACE leaves a probe nothing to learn by construction."""
    seed, single = random.integers(1 << 32), probes.copies(states) == np.arange(len(states))
    states, values, strata = states[single], values[single], strata[single]

    def folds(codes: Integers) -> Integers:
        return probes.folds(states, codes, probes.FOLDS, np.random.default_rng(seed))

    def auc(hidden: Floats, codes: Integers) -> float:
        return probes.cross_validated(probes.standardised(hidden, states), codes, folds(codes))

    floors = (probes.label_auc(strata, values, folds(values) == n) for n in range(probes.FOLDS))
    return Probing(
        before=auc(states, values),
        after=auc(found.real(states), values),
        shuffled=auc(states, shuffled_within(strata, values, random)),
        limit=probes.chance_limit(values),
        floor=None if found.rounds is None else sum(floors) / probes.FOLDS,
    )


def shares(passes: Callable[[Mask], Mask], predicted: Sequence[Sequence[Mask]]) -> Shares:
    """From each draw's predictions: before, after, and after either control."""
    before, after, random, shuffled = (float(np.mean([*map(passes, own)])) for own in predicted)
    return Shares(before=before, after=after, random=random, shuffled=shuffled)


def probing_warnings(probing: Probing) -> list[str]:
    if not probing.decodable:
        return [
            f"The concept was not decodable to begin with (AUC {probing.before:.2f}; up to "
            f"{probing.limit:.2f} is no sign of it). These effects say nothing about it."
        ]
    if probing.before <= probing.removed_limit:
        return [
            "The concept would have passed as removed with nothing erased: a probe reads it no "
            f"better than the label lets it (AUC {probing.before:.2f}; up to "
            f"{probing.removed_limit:.2f} is no sign of more). Small effects say nothing about it. "
            "Use more rows."
        ]
    if not probing.removed:
        return [
            f"The concept was not fully removed (AUC {probing.after:.2f} afterwards; up to "
            f"{probing.removed_limit:.2f} is no sign of it). Its effect may be larger than shown. "
            "Fit on more rows."
        ]
    return []


def decision_warnings(before: Mask, after: Mask, rounds: int | None) -> list[str]:
    """A warning if the predictions have lost half of their agreement beyond chance."""
    old, new = decisions(np.vstack([before, after])).reshape(2, -1)
    kinds, kept = max(old.max(), new.max()) + 1, (old == new).mean()
    chance = np.bincount(old, minlength=kinds) @ np.bincount(new, minlength=kinds) / len(old) ** 2
    if (old != new).sum() < ENOUGH_ROWS or kept - chance > _DESTROYED * (1 - chance):
        return []
    fix = " Set fewer `rounds`, or use `eraser='leace'`." if rounds else ""
    return [
        f"The eraser destroyed the decision: {kept:.0%} of the predictions are unchanged, where "
        f"chance would keep {chance:.0%}. Every effect is then large, whatever the foil.{fix}"
    ]
