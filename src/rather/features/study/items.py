"""Finds twins: two contexts with the same true word and foil, where the model is right and wrong.

Within twins each word is preferred once and the model is right once. So neither the two words nor
knowing which is true says anything about the answer.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rather.core import progress, units
from rather.core.errors import RatherError
from rather.core.explanation import NEAR_TIE
from rather.core.question import Question
from rather.features.evaluation.cases import Case, Cases
from rather.features.evaluation.contenders import ComparedMethods, nothing_usable
from rather.rows.pipeline import Rows

_ROWS_AT_ONCE = 256
# Rows are scored until there are this many times the twins needed, for a choice of words.
_SURPLUS = 3
# A context gives a row's true word away if it has that word after so many of the same ones.
_OVERLAP = 4


@dataclass(frozen=True, kw_only=True)
class ScoredCase(Case):
    margin: float


def words(case: Case) -> tuple[str, str]:
    """The fact and the foil, without spaces that would show which is which."""
    return case.question["fact"].strip(), case.question["foil"].strip()


def find_twins(
    compared: ComparedMethods, cases: Cases, needed: int, random: np.random.Generator
) -> list[tuple[ScoredCase, ScoredCase]]:
    """At least `needed` twins, as (right, wrong), taking each pair of words in turn."""
    shuffled = [cases.usable[n] for n in random.permutation(len(cases.usable))]
    rows = _recurring(list(_distinct(shuffled, cases)), cases)
    by_words: dict[tuple[str, str], tuple[list[ScoredCase], list[ScoredCase]]] = defaultdict(
        lambda: ([], [])
    )
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        progress.expect(len(part))  # the search may stop early
        for scored in _scored(compared, part, cases):
            by_words[words(scored)][scored.margin < 0].append(scored)
        progress.advance(len(part))
        if sum(min(map(len, sides)) for sides in by_words.values()) >= _SURPLUS * needed:
            break
    if not by_words:
        raise nothing_usable(cases)

    turns = itertools.zip_longest(*(zip(*sides, strict=False) for sides in by_words.values()))
    twins = [pair for turn in turns for pair in turn if pair]
    if len(twins) < needed:
        right, wrong = (sum(len(sides[n]) for sides in by_words.values()) for n in (0, 1))
        raise RatherError(
            f"Cannot balance {needed} trials: the data allows {len(twins)}. Each needs two rows "
            "with the same fact and foil, one that the model gets right and one wrong.\n"
            f"Where the words recur it gets {right:,} right and {wrong:,} wrong. "
            "Give more rows or harder ones, or fewer `trials`."
        )
    return twins


def _distinct(rows: Sequence[Case], cases: Cases) -> Iterator[Case]:
    """The rows with two words and a context of their own, which tells nothing of another's."""
    seen = set()
    shown: set[tuple[str, ...]] = set()
    hidden: set[tuple[str, ...]] = set()
    for case in rows:
        texts = Question.of(**case.question).texts
        context = tuple(" ".join(text.casefold().split()) for text in texts)
        if not all(isinstance(case.question[side], str) for side in ("fact", "foil")):
            problem = "The row needs one true word and one other, in the columns fact and foil."
        elif len(set(words(case)) - {""}) < 2:
            problem = "The fact and the foil would look the same, or blank. Change one."
        elif context in seen:
            problem = "Another row has the same context, and nobody may see one twice."
        else:
            *runs, ending = _runs(" ".join(context), words(case)[0].casefold())
            if ending not in shown and hidden.isdisjoint(runs):
                seen.add(context)
                shown.update(runs)
                hidden.add(ending)
                yield case
                continue
            problem = "It overlaps another row, so one context would show the other's true word."
        cases.skip(case, problem)


def _runs(context: str, fact: str) -> list[tuple[str, ...]]:
    """Each word of the context with those before it, and last the same for the fact's first."""
    before, after = ([t[a:b] for a, b in units.split(t, "word")] for t in (context, fact))
    chain = [*before, after[0] if after else ""]
    return [tuple(chain[max(0, n - _OVERLAP) : n + 1]) for n in range(len(chain))]


def _recurring(rows: Sequence[Case], cases: Cases) -> list[Case]:
    """The rows that could have a twin. The others are not worth a pass of the model."""
    counts = Counter(map(words, rows))
    for case in rows:
        if counts[words(case)] == 1:
            reason = "No other row has this fact and foil, so they cannot be balanced."
            cases.skip(case, reason)
    return [case for case in rows if counts[words(case)] > 1]


def _scored(compared: ComparedMethods, rows: Sequence[Case], cases: Cases) -> list[ScoredCase]:
    def with_margins(some: Sequence[Case]) -> Iterator[ScoredCase]:
        decisions = compared.model.decide(list(map(compared.question, some)))
        for case, decision in zip(some, compared.model.settle(decisions), strict=True):
            yield ScoredCase(**vars(case), margin=float(decision.margins[0]))

    def clear(case: ScoredCase) -> ScoredCase:
        if abs(case.margin) < NEAR_TIE:
            raise RatherError("A near tie: the model hardly prefers either word.")
        return case

    with progress.watching(lambda *_: None):
        return list(Rows.over(rows).batch(with_margins).map(clear).usable(cases))
