"""Finds twins: two contexts with the same true word and foil, where the model is right and wrong.

Within twins each word is preferred once and the model is right once. So neither the two words nor
knowing which is true says anything about the answer.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rather.core import progress, units
from rather.core.errors import RatherError
from rather.core.question import Question
from rather.features.shared.case_table import Case
from rather.features.shared.cases import Cases
from rather.features.shared.contenders import ComparedMethods, nothing_usable
from rather.features.shared.jobs import bad_row
from rather.methods.many import isolating
from rather.methods.results import NEAR_TIE
from rather.models.asking import decide
from rather.models.decision import score_unedited

_ROWS_AT_ONCE = 256
# Rows are scored until there are this many times the twins needed, for a choice of words.
_SURPLUS = 3
# A context gives a row's true word away if it has that word after so many of the same ones.
_OVERLAP = 4


class ScoredCase(NamedTuple):
    case: Case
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
    found: dict[tuple[str, str], tuple[list[ScoredCase], list[ScoredCase]]] = defaultdict(
        lambda: ([], [])
    )
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        progress.expect(len(part))  # the search may stop early
        for scored in _scored(compared, part, cases):
            found[words(scored.case)][scored.margin < 0].append(scored)
        progress.advance(len(part))
        if sum(min(map(len, sides)) for sides in found.values()) >= _SURPLUS * needed:
            break
    if not found:
        raise nothing_usable(cases)

    turns = itertools.zip_longest(*(zip(*sides, strict=False) for sides in found.values()))
    twins = [each for turn in turns for each in turn if each]
    if len(twins) < needed:
        right, wrong = (sum(len(sides[n]) for sides in found.values()) for n in (0, 1))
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
        cases.skip(problem, case.group, case.line)


def _runs(context: str, fact: str) -> list[tuple[str, ...]]:
    """Each word of the context with those before it, and last the same for the fact's first."""
    before, after = ([t[a:b] for a, b in units.split(t, "word")] for t in (context, fact))
    own = [*before, after[0] if after else ""]
    return [tuple(own[max(0, n - _OVERLAP) : n + 1]) for n in range(len(own))]


def _recurring(rows: Sequence[Case], cases: Cases) -> list[Case]:
    """The rows that could have a twin. The others are not worth a pass of the model."""
    counts = Counter(map(words, rows))
    for case in rows:
        if counts[words(case)] == 1:
            reason = "No other row has this fact and foil, so they cannot be balanced."
            cases.skip(reason, case.group, case.line)
    return [case for case in rows if counts[words(case)] > 1]


def _scored(compared: ComparedMethods, rows: Sequence[Case], cases: Cases) -> Iterator[ScoredCase]:
    def margins(questions: Sequence[Question]) -> list[float]:
        decisions = decide(compared.backend, questions)
        score_unedited(decisions)
        return [float(decision.margins[0]) for decision in decisions]

    with progress.watching(lambda *_: None):
        found = isolating(margins, [compared.question(case) for case in rows])
    for case, margin in zip(rows, found, strict=True):
        if isinstance(margin, RatherError):
            cases.skip(bad_row(margin), case.group, case.line)
        elif abs(margin) >= NEAR_TIE:
            yield ScoredCase(case, margin)
        else:
            cases.skip("A near tie: the model hardly prefers either word.", case.group, case.line)
