"""Puts several methods to the same rows. A row that one of them fails on counts for none."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from rather.core import progress
from rather.core.errors import RatherError, unknown
from rather.core.explanation import Explanation
from rather.core.question import Question
from rather.core.settings import ERASERS, METHODS, Options, Settings, split_options
from rather.core.tally import Tally
from rather.features.shared.case_table import Case
from rather.features.shared.cases import Cases
from rather.features.shared.inputs import backend_of
from rather.features.shared.jobs import bad_row
from rather.features.shared.method_report import Contender
from rather.methods.many import explain_each
from rather.model import Model
from rather.tables.options import CaseOptions

Names: TypeAlias = str | Sequence[str] | None
TALK_METHODS = ("erasure", "input-x-gradient", "gradient-norm")
# The options of `explain` that every contender shares.
_SHARED = Options.__optional_keys__ - {"method", "erase", "contrastive", "ngrams"}
_ABOUT_DATA = CaseOptions.__optional_keys__ | {"limit", "labels", "note"}
_ROWS_AT_ONCE = 32
_WARNINGS = 5


def checked_options(
    method: Names, erase: Names, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options of explanations, and the rest, which are about the data. It needs no model."""
    listed_names("method", method, METHODS)
    listed_names("erase", erase, ERASERS)
    own, others = split_options(options, _SHARED)
    Settings.of(own)
    for name in others.keys() - _ABOUT_DATA:
        raise unknown("option", name, sorted(_SHARED | _ABOUT_DATA))
    return {name: value for name, value in own.items() if value is not None}, others


def listed_names(kind: str, given: Names, known: Iterable[str]) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for name in names:
        if name not in tuple(known):
            raise unknown(kind, name, known)
    return list(dict.fromkeys(map(str, names)))


class ComparedMethods:
    """Each method, with each erasure operator that it takes; with `plain`, in both forms."""

    def __init__(
        self, model: Model, method: Names, erase: Names, plain: bool, options: Mapping[str, Any]
    ) -> None:
        self.backend, self._options = backend_of(model), dict(options)
        network = self.backend.derivatives is not None
        methods = listed_names("method", method, METHODS) or TALK_METHODS[: 3 if network else 1]
        erasers = listed_names("erase", erase, ERASERS)
        self.contenders = [
            Contender(name, contrastive, operator)
            for name in methods
            for operator in self._operators(name, erasers)
            for contrastive in ((True, False) if plain else (True,))
        ]
        for operator in set(erasers) - {each.erase for each in self.contenders}:
            raise RatherError(
                f"None of these methods can erase by {operator!r} here. Leave it out."
            )
        if "budget" in options and not any("budget" in self.options(c) for c in self.contenders):
            raise RatherError("Here `budget` is for Shapley values alone. Leave it out.")
        self.unit = Settings.of(self.options(self.contenders[0])).unit
        if not isinstance(self.unit, str):
            raise RatherError("Spans belong to one input. Use `unit='word'`, say.")
        self._doubts, self.unused = Tally(), []
        if (
            options.get("steps", Settings.steps) != Settings.steps
            and "integrated-gradients" not in methods
        ):
            self.unused.append("`steps` does nothing without `method='integrated-gradients'`.")

    def _operators(self, method: str, asked: Sequence[str]) -> Sequence[str | None]:
        if not METHODS[method].erasers:
            return [None]
        usable = [each for each in self.backend.erasers if each in METHODS[method].erasers]
        return [each for each in asked if each in usable] or usable[:1] or [None]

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

    def explain(
        self, some: Sequence[Case], cases: Cases
    ) -> Iterator[tuple[Case, list[Explanation]]]:
        """Each case with every contender's explanation, or else counted among `cases.skipped`."""
        # Side by side, the plain and contrastive forms of an erasure share their passes.
        asked = [{**case.question, **self.options(c)} for case in some for c in self.contenders]
        answers = explain_each(self.backend, asked, {})
        for case in some:
            own = list(itertools.islice(answers, len(self.contenders)))
            if error := next((each for each in own if isinstance(each, RatherError)), None):
                cases.skip(bad_row(error), case.group, case.line)
                continue
            explanations = [each for each in own if isinstance(each, Explanation)]
            for warning in dict.fromkeys(text for each in explanations for text in each.warnings):
                self._doubts.add(warning, case.line)
            yield case, explanations

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(self.unused) + tuple(
            f"In {each.rows:,} of the rows, first at line {each.lines[0]}: {each.text}"
            for each in self._doubts.commonest(_WARNINGS)
        )


def in_parts(cases: Cases) -> Iterator[list[Case]]:
    """The cases, a few at a time, with progress counted in rows."""
    rows = cases.usable
    progress.expect(len(rows))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        yield part
        progress.advance(len(part))


def nothing_usable(cases: Cases) -> RatherError:
    (commonest,) = cases.skipped.commonest(1)
    return RatherError(f"No row could be used. Line {commonest.lines[0]}: {commonest.text}")
