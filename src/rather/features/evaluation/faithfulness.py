"""Does the decision really rest on the units that a method ranks first? (DeYoung et al. 2020.)

One judge removes units for all methods, in a way that none of them uses: judged by its own
operator, erasure would win by construction.
"""

import functools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import regex

from rather.core import units
from rather.core.errors import RatherError
from rather.core.explanation import Explanation
from rather.core.formats import Array
from rather.core.options import at_least, takes_options
from rather.core.outcomes import REST
from rather.core.settings import ERASERS, METHODS
from rather.core.units import Unit
from rather.features.evaluation.cases import Case, Cases, Tables
from rather.features.evaluation.contenders import (
    ComparedMethods,
    Evaluating,
    Names,
    check_names,
    judged,
    listed_names,
)
from rather.features.evaluation.reports import (
    PERCENTS,
    RANDOM,
    RANDOM_WORDS,
    Contender,
    FaithfulnessReport,
)
from rather.loading import ModelSource, as_model

if TYPE_CHECKING:
    from rather.operations import Decision

# Neither punctuation nor the inside of a special token, such as a mask.
_WORD = regex.compile(rf"[<\[]\S+?[>\]](*SKIP)(*FAIL)|{units.WORD}|[{units.UNSPACED}]")
_FEWEST_WORDS = 5
# Comprehensiveness and sufficiency are means over these shares of the units.
_TOP = (10, 20, 30, 40, 50)
_FLIP = 20
_RANDOM_ORDERS = 3


class Remover:
    """`judge` is an erasure operator, or puts random words of `cases` in a unit's place."""

    def __init__(
        self, compared: ComparedMethods, cases: Sequence[Case], judge: str, seed: int
    ) -> None:
        if any(judge in (c.erase, *METHODS[c.method].also) for c in compared.contenders):
            raise RatherError(
                f"A method that erases by {judge!r} would be its own judge. Choose another `judge`."
            )
        if judge != RANDOM_WORDS and judge not in compared.model.operators("erasure"):
            raise RatherError(
                f"This model cannot erase by {judge!r}. Use `judge={RANDOM_WORDS!r}`."
            )
        if judge == RANDOM_WORDS and compared.unit == "token":
            raise RatherError(
                "Words cannot stand in for tokens. Use `judge='zero'` or `judge='attention'`."
            )
        self._compared, self._seed = compared, seed
        self._erase = None if judge == RANDOM_WORDS else judge
        texts = (text for case in cases for text in compared.question(case).texts)
        self._words = [word for text in texts for word in _WORD.findall(text)]
        if not self._erase and cases and len(set(map(str.casefold, self._words))) < _FEWEST_WORDS:
            raise RatherError(
                f"The data has under {_FEWEST_WORDS} different words to draw from. "
                "Add rows, or choose another `judge`."
            )

    def generator(self, case: Case, purpose: str) -> np.random.Generator:
        """Random numbers that depend on neither the contenders nor the order of the rows."""
        return np.random.default_rng(
            [self._seed, case.line, zlib.crc32(f"{purpose} {case.group}".encode())]
        )

    def margins(self, case: Case, removals: Sequence[frozenset[int]]) -> Array:
        """The margin without each set of units. A unit always gets the same stand-in."""
        (decision,) = self._compared.model.decide(
            [self._compared.question(case, erase=self._erase)]
        )
        random = self.generator(case, "words")
        stand_ins = {u: "" if self._erase else self._stand_in(u, random) for u in decision.units}
        distinct = sorted(set(removals), key=sorted)
        chosen = ([decision.units[n] for n in sorted(removal)] for removal in distinct)
        if self._erase:
            scores = decision.scores(chosen)
        else:
            edits = ({unit: stand_ins[unit] for unit in some} for some in chosen)
            scores = decision.rewritten(_rewritten(decision, edit) for edit in edits)
        margins = dict(zip(distinct, scores[:, 0].tolist(), strict=True))
        return np.array([margins[removal] for removal in removals])

    def _stand_in(self, unit: Unit, random: np.random.Generator) -> str:
        """Another word for each of the unit's own. Words are drawn by their frequency."""
        drawn = []
        for start, end in units.split(unit.text, "word"):
            word = original = unit.text[start:end]
            while word.casefold() == original.casefold():
                word = self._words[random.integers(len(self._words))]
            drawn.append(word)
        return " ".join(drawn)


def _rewritten(decision: "Decision", stand_ins: dict[Unit, str]) -> list[str]:
    texts = decision.encoded.question.texts
    # What was cut stays out, or a shorter stand-in would let it back in.
    edits = dict.fromkeys(decision.encoded.cut, "") | stand_ins
    for unit, new in sorted(edits.items(), reverse=True):
        before, after = texts[unit.segment][: unit.start], texts[unit.segment][unit.end :]
        # A word in the place of punctuation must not run into its neighbours.
        if new and not regex.search(f"[{units.UNSPACED}]", before[-1:] + new + after[:1]):
            new = f" {new}" if before[-1:].isalnum() else new
            new = f"{new} " if after[:1].isalnum() else new
        texts[unit.segment] = before + new + after
    return texts


class JudgedCase(NamedTuple):
    """One row's metrics and curve, for each contender and then for random order."""

    case: Case
    values: Array
    curves: Array


@takes_options
def evaluate_faithfulness(
    model: ModelSource,
    data: Tables,
    *,
    method: Names = None,
    erase: Names = None,
    judge: str = RANDOM_WORDS,
    seed: int = 0,
    **options: Unpack[Evaluating],
) -> FaithfulnessReport:
    """How far does the winner's margin fall without the units that each method ranks first?

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        method: One method's name, or several.
        erase: One operator's name, or several.
        judge: How units are removed. By default, each word gives way to a random word of the data.
        seed: For every random choice.
    """
    check_names(method, erase)
    listed_names("judge", [judge], (RANDOM_WORDS, *ERASERS))
    seed = at_least(0, "seed", seed)
    model = as_model(model)
    compared = ComparedMethods(model, method, erase, False, options)
    # What is judged is the model's own choice, right or wrong.
    cases = Cases(model, data, None, {**options, "label_column": ""})
    remover = Remover(compared, cases.usable, judge, seed)

    def removed(explained: tuple[Case, list[Explanation]]) -> JudgedCase:
        return judge_case(remover, explained[0], [e.scores for e in explained[1]])

    winning = functools.partial(winners, compared)
    rows = judged(cases, lambda rows: rows.batch(winning).batch(compared.explain).map(removed))
    return report(
        rows,
        compared.contenders,
        model=model.info,
        unit=compared.unit,
        judge=judge,
        skipped=cases.skipped.commonest(),
        notes=cases.notes,
        warnings=compared.warnings,
    )


def winners(compared: ComparedMethods, cases: Sequence[Case]) -> Iterator[Case]:
    """Each case with the model's own choice as the fact, since that is what removal should hurt."""
    model, named = compared.model, [c for c in cases if c.question["fact"] or c.question["foil"]]
    decisions = iter(model.settle(model.decide(list(map(compared.question, named)))))
    for case in cases:
        fact, foil = case.question["fact"], case.question["foil"]
        if not (fact or foil) or (decision := next(decisions)).margins[0] >= 0:
            yield case
        elif foil is REST:
            raise RatherError("The fact loses to REST, which cannot be a fact.")
        else:
            sides = {"fact": foil or decision.sides.foils[0], "foil": fact or decision.sides.fact}
            yield replace(case, question={**case.question, **sides})


def judge_case(remover: Remover, case: Case, scores: Sequence[Array]) -> JudgedCase:
    size = len(scores[0])
    if size < 2:
        raise RatherError("The input has one unit, so there is nothing to rank.")
    random = remover.generator(case, "orders")
    ties, *orders = (random.permutation(size) for _ in range(1 + _RANDOM_ORDERS))
    orders = [*(np.lexsort((ties, -row)) for row in scores), *orders]

    def count(percent: int) -> int:
        return math.ceil(percent * size / 100)

    removals = [
        removal
        for order in orders
        for removal in (*(order[: count(p)] for p in PERCENTS), *(order[count(p) :] for p in _TOP))
    ]
    margins = remover.margins(case, [frozenset(removal.tolist()) for removal in removals])
    curves, kept = np.split(margins.reshape(len(orders), -1), [len(PERCENTS)], axis=1)
    metrics = np.column_stack(
        [
            curves[:, 0] - curves[:, [PERCENTS.index(percent) for percent in _TOP]].mean(1),
            curves[:, 0] - kept.mean(1),
            curves[:, PERCENTS.index(_FLIP)] < 0,
        ]
    )
    n = len(scores)
    return JudgedCase(case, *(np.vstack([t[:n], t[n:].mean(0)]) for t in (metrics, curves)))


def report(
    rows: Sequence[JudgedCase], contenders: Sequence[Contender], **about: Any
) -> FaithfulnessReport:
    return FaithfulnessReport(
        contenders=(*contenders, Contender(RANDOM)),
        groups=tuple(row.case.group for row in rows),
        lines=tuple(row.case.line for row in rows),
        margins=np.array([row.curves[0, 0] for row in rows]),
        values=np.stack([row.values for row in rows], axis=1),
        curves=np.stack([row.curves for row in rows], axis=1),
        **about,
    )
