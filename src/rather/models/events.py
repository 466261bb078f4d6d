"""Outcomes as events: sums of products of next-token probabilities.

No event needs a subtraction. "The short outcome and not the long one" is the short one followed by
any way of leaving the long one, and `REST` is the same with an empty short outcome. So a
probability stays exact even when the long outcome takes nearly all of the short one's.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from rather.core.errors import RatherError
from rather.models.edits import Tokens

MAX_OUTCOME_TOKENS = 512
SHARE_A_PREFIX = "Move what the outcomes share to the prefix."

# The outcome's tokens so far, which the model reads after the input.
Context: TypeAlias = Tokens
# After a context: this column, or any column outside this set.
Step: TypeAlias = tuple[Context, int | frozenset[int]]
Term: TypeAlias = tuple[Step, ...]
Event: TypeAlias = tuple[Term, ...]


@dataclass(frozen=True)
class Contrast:
    """One fact against each of its foils."""

    fact: Event
    # A bare integer is one column after the context `first`: the common case, kept cheap.
    foils: Sequence[Event | int]
    first: Context = ()
    # The fact as it stands against the foil at this index, where that foil extends it.
    narrowed: dict[int, Event] = field(default_factory=dict)
    # Where the fact's own logit is, if it has one.
    logit: Step | None = None
    # Whether columns are logits over a vocabulary, rather than log-probabilities.
    softmax: bool = False
    # The event that probabilities are conditioned on, such as "one of the labels".
    given: Event = ()
    # Columns after `first` that are no part of the contrast, but are read with the unedited input.
    watched: Tokens = ()
    # What the fact's log-probability is multiplied by, and then each foil's.
    weights: tuple[float, ...] = ()

    def only(self, indices: Sequence[int]) -> "Contrast":
        narrowed = {
            new: self.narrowed[old] for new, old in enumerate(indices) if old in self.narrowed
        }
        foils = [self.foils[index] for index in indices]
        weights = self.weights and (self.weights[0], *(self.weights[1 + n] for n in indices))
        return replace(self, foils=foils, narrowed=narrowed, watched=(), weights=weights)

    def groups(self) -> list[list[int]]:
        """The foils' indices, grouped by the contexts that they need."""
        groups: dict[frozenset[Context], list[int]] = {}
        simple = frozenset([self.first])
        for index, foil in enumerate(self.foils):
            needs = simple if isinstance(foil, int) else contexts(foil)
            groups.setdefault(needs, []).append(index)
        return list(groups.values())


def branches(event: Event) -> Iterator[tuple[int, Term]]:
    """For each term, how many steps it shares with the one before, and its other steps.

    The ways of leaving a long outcome all begin with it, so together they add few steps each.
    """
    stem: Term = ()
    for term in event:
        shared = len(stem) if term[: len(stem)] == stem else 0
        yield shared, term[shared:]
        stem = term[:-1]


def steps_of(event: Event) -> Iterator[Step]:
    return (step for _, steps in branches(event) for step in steps)


def contexts(event: Event) -> frozenset[Context]:
    return frozenset(context for context, _ in steps_of(event))


def columns(indices: Iterable[int]) -> Event:
    """The event that one of these labels is chosen."""
    return tuple((((), index),) for index in indices)


def extends(longer: Tokens, shorter: Tokens) -> bool:
    return len(longer) > len(shorter) and longer[: len(shorter)] == shorter


def shortest(group: Collection[Tokens]) -> tuple[Tokens, ...]:
    """A group without the members that extend another, which would count twice."""
    distinct = dict.fromkeys(group)
    return tuple(path for path in distinct if not any(extends(path, other) for other in distinct))


def begins_with(members: Iterable[Tokens], rivals: Collection[Tokens] = ()) -> Event:
    """The output begins with one of `members`, and with no rival that extends it."""
    terms: list[Term] = []
    for member in members:
        longer = shortest([rival for rival in rivals if extends(rival, member)])
        ways_on: dict[Context, tuple[Term, set[int]]] = {}
        for path in map(_path, longer):
            for node, token in path[len(member) :]:
                ways_on.setdefault(node, (path, set()))[1].add(token)
        terms += [
            (*path[: len(node)], (node, frozenset(ways))) for node, (path, ways) in ways_on.items()
        ]
        if not longer:
            terms.append(_path(member))
    return tuple(terms)


def _path(tokens: Tokens) -> tuple[tuple[Context, int], ...]:
    if len(tokens) > MAX_OUTCOME_TOKENS:
        raise RatherError(
            f"An outcome has {len(tokens):,} tokens and the limit is {MAX_OUTCOME_TOKENS}. "
            + SHARE_A_PREFIX
        )
    return tuple((tokens[:size], token) for size, token in enumerate(tokens))
