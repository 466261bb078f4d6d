"""Puts several methods to the same rows. A row that one of them fails on counts for none."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rather.core import progress
from rather.core.errors import RatherError, unknown
from rather.core.explanation import Explanation
from rather.core.options import CaseOptions, Labelling, Scoring, only
from rather.core.question import Question
from rather.core.settings import ERASERS, METHODS, Settings
from rather.core.tally import Tally
from rather.features.evaluation.cases import Case, Cases
from rather.features.evaluation.reports import Contender
from rather.rows.pipeline import Rows

if TYPE_CHECKING:
    from rather.model import Model

T = TypeVar("T")
Names: TypeAlias = str | Sequence[str] | None
TALK_METHODS = ("erasure", "input-x-gradient", "gradient-norm")
_ROWS_AT_ONCE = 32
_WARNINGS = 5


class Evaluating(Scoring, CaseOptions, Labelling, total=False):
    """How files of cases are read, and what every method is asked."""


def check_names(method: Names, erase: Names) -> None:
    """A typo is refused before a model takes time to load."""
    listed_names("method", method, METHODS)
    listed_names("erase", erase, ERASERS)


def listed_names(kind: str, given: Names, known: Iterable[str]) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for name in names:
        if name not in tuple(known):
            raise unknown(kind, name, known)
    return list(dict.fromkeys(map(str, names)))


class ComparedMethods:
    """Each method, with each erasure operator that it takes; with `plain`, in both forms."""

    def __init__(
        self, model: "Model", method: Names, erase: Names, plain: bool, options: Mapping[str, Any]
    ) -> None:
        self.model, self._options = model, only(Scoring, options)
        usual = (name for name in TALK_METHODS if name in model.methods())
        methods = listed_names("method", method, METHODS) or list(usual)
        erasers = listed_names("erase", erase, ERASERS)
        self.contenders = [
            Contender(name, contrastive, operator)
            for name in methods
            for operator in self._operators(name, erasers)
            for contrastive in ((True, False) if plain else (True,))
        ]
        for operator in set(erasers) - {contender.erase for contender in self.contenders}:
            raise RatherError(
                f"None of these methods can erase by {operator!r} here. Leave it out."
            )
        if "budget" in options and not any("budget" in self.options(c) for c in self.contenders):
            raise RatherError("Here `budget` is for Shapley values alone. Leave it out.")
        self.unit = Settings.of(self.options(self.contenders[0])).unit
        if not isinstance(self.unit, str):
            raise RatherError("Spans belong to one input. Use `unit='word'`, say.")
        self._doubts, self.unused = Tally(), []
        if Settings.of(self._options).changed(["steps"]) and "integrated-gradients" not in methods:
            self.unused.append("`steps` does nothing without `method='integrated-gradients'`.")

    def _operators(self, method: str, asked: Sequence[str]) -> Sequence[str | None]:
        usable = self.model.operators(method)
        return [operator for operator in asked if operator in usable] or usable[:1] or [None]

    def options(self, contender: Contender) -> dict[str, Any]:
        options = {**self._options, **vars(contender)}
        # Erasure under a budget picks units of its own, whose ranks would not compare.
        if contender.method != "shapley":
            options.pop("budget", None)
        return options

    def question(self, case: Case, **changes: Any) -> Question:
        """The contrastive margin of a case, for passes that are no method's."""
        options = {**self.options(Contender("erasure")), "score": "margin", **changes}
        return Question.of(**case.question, **options)

    def explain(self, cases: Sequence[Case]) -> list[tuple[Case, list[Explanation]]]:
        """Each case with every contender's explanation."""
        # Side by side, the plain and contrastive forms of an erasure share their passes.
        forms = list(map(self.options, self.contenders))
        questions = [Question.of(**case.question, **form) for case in cases for form in forms]
        answers = iter(self.model.explain_questions(questions))
        explained = [(case, list(itertools.islice(answers, len(forms)))) for case in cases]
        for case, explanations in explained:
            for warning in dict.fromkeys(text for e in explanations for text in e.warnings):
                self._doubts.add(warning, case.line)
        return explained

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.unused) + tuple(
            f"In {doubt.rows:,} of the rows, first at line {doubt.lines[0]}: {doubt.text}"
            for doubt in self._doubts.commonest(_WARNINGS)
        )


def judged(cases: Cases, steps: Callable[[Rows[Case]], Rows[T]]) -> list[T]:
    """What the `steps` make of the cases, a few at a time, with progress counted in rows."""
    progress.expect(len(cases.usable))
    rows: list[T] = []
    for start in range(0, len(cases.usable), _ROWS_AT_ONCE):
        part = cases.usable[start : start + _ROWS_AT_ONCE]
        with progress.watching(lambda *_: None):
            rows += steps(Rows.over(part)).usable(cases)
        progress.advance(len(part))
    if not rows:
        raise nothing_usable(cases)
    return rows


def nothing_usable(cases: Cases) -> RatherError:
    (commonest,) = cases.skipped.commonest(1)
    return RatherError(f"No row could be used. Line {commonest.lines[0]}: {commonest.text}")
