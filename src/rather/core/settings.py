"""The options of an explanation, validated before any model runs."""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, get_args

from rather.core.errors import RatherError, unknown
from rather.core.units import Span, as_span


class Method(NamedTuple):
    """What the rest of the library must know about a method.

    Its code is the function `attribute` in the module of the same name under `rather.methods`.
    """

    signed: bool = True
    gradients: bool = False
    erasers: tuple[str, ...] = ()
    budgeted: bool = False
    # Operators that it applies whichever `erase` is.
    also: tuple[str, ...] = ()


MethodName: TypeAlias = Literal[
    "erasure",
    "input-x-gradient",
    "gradient-norm",
    "integrated-gradients",
    "erase-and-swap",
    "shapley",
]
Eraser: TypeAlias = Literal["mask", "zero", "delete", "attention"]
Score: TypeAlias = Literal["margin", "pairwise-probability", "probability-difference"]
UnitKind: TypeAlias = Literal["word", "token", "sentence", "line", "paragraph", "message"]

ERASERS: tuple[str, ...] = get_args(Eraser)
METHODS = {
    "erasure": Method(erasers=ERASERS, budgeted=True),
    "input-x-gradient": Method(gradients=True),
    "gradient-norm": Method(signed=False, gradients=True),
    "integrated-gradients": Method(gradients=True, erasers=("mask", "zero")),
    "erase-and-swap": Method(gradients=True, erasers=ERASERS[:3], also=("attention",)),
    "shapley": Method(erasers=ERASERS, budgeted=True),
}
SCORES: tuple[str, ...] = get_args(Score)
UNITS: tuple[str, ...] = get_args(UnitKind)
MAX_STEPS = 2000
LANGUAGES = ("source_language", "target_language")
READING = (
    "chat",
    "system",
    "chat_options",
    "bos",
    "exact",
    "truncate",
    *LANGUAGES,
    "at",
    "tie_shared",
)


class Reading(TypedDict, total=False):
    """How an input is read.

    Args:
        chat: Read a text as a user's message, through the model's chat template.
        system: A system message to put before it.
        chat_options: For the template, such as `tools`, `documents` or `enable_thinking`.
        bos: Add a start token where the tokenizer has none.
        exact: Take the spaces of the input and the outcomes literally.
        truncate: Cut an input that is too long, and say what was cut.
        source_language: A multilingual translator's code for the input, such as "eng_Latn".
        target_language: Its code for the output.
        at: For a tagger, the word to ask about: one that occurs once, or its index.
        tie_shared: For a ranker, erase a word that both texts contain from both at once.
    """

    chat: bool
    system: str | None
    chat_options: Mapping[str, Any]
    bos: bool
    exact: bool
    truncate: bool
    source_language: str | None
    target_language: str | None
    at: str | int | None
    tie_shared: bool


class Scoring(Reading, total=False):
    """What is scored.

    Args:
        score: The scalar that is explained. The default is "margin".
        contrastive: False explains the fact alone.
        unit: What gets a score: words by default, another kind, or a list of phrases or spans.
        ngrams: Also score runs of up to this many units.
        segment: Score only this text of a pair or a chat, by its index or name.
        budget: The most passes to spend, for erasure, Shapley values and flips.
        steps: The points on the path of integrated gradients.
    """

    score: Score
    contrastive: bool
    unit: UnitKind | Sequence[object]
    ngrams: int
    segment: int | str | None
    budget: int | None
    steps: int


class Options(Scoring, total=False):
    """How a decision is explained. The classes that this extends have the other options.

    Args:
        method: How a unit is scored. The default is "erasure".
        erase: How a unit is erased. The default suits the model.
    """

    method: MethodName
    erase: Eraser | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How an input is read and explained. docs/reference.md describes each option."""

    method: str = "erasure"
    score: str = "margin"
    contrastive: bool = True
    unit: str | tuple[Span, ...] = "word"
    ngrams: int = 1
    segment: int | str | None = None
    erase: str | None = None
    budget: int | None = None
    steps: int = 50
    exact: bool = False
    bos: bool = False
    truncate: bool = False
    chat: bool = False
    system: str | None = None
    chat_options: dict[str, Any] = field(default_factory=dict)
    source_language: str | None = None
    target_language: str | None = None
    at: str | int | None = None
    tie_shared: bool = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Settings from a user's keywords."""
        names = [option.name for option in fields(cls)]
        for name in options:
            if name not in names:
                raise unknown("option", name, names)
        given = {name: value for name, value in options.items() if value is not None}
        if isinstance(given.get("unit"), list | tuple):
            given["unit"] = tuple(map(as_span, given["unit"]))
        for name, least in (("ngrams", 1), ("steps", 1), ("budget", 3)):
            if name in given:
                given[name] = at_least(least, name, given[name])
        settings = cls(**given)
        settings._check()
        return settings

    @property
    def signed(self) -> bool:
        """Whether a score's sign says which side it favours."""
        return METHODS[self.method].signed

    def changed(self, names: Iterable[str]) -> list[str]:
        """Those of these options that are not at their default."""
        return [name for name in names if getattr(self, name) != getattr(_DEFAULTS, name)]

    def _check(self) -> None:
        _one_of("method", self.method, tuple(METHODS))
        _one_of("score", self.score, SCORES)
        if not isinstance(self.unit, tuple):
            _one_of("unit", self.unit, UNITS)
        for name in ("contrastive", "exact", "bos", "truncate", "chat", "tie_shared"):
            if not isinstance(getattr(self, name), bool):
                raise RatherError(f"`{name}` must be True or False.")
        if not isinstance(self.chat_options, dict):
            raise RatherError('`chat_options` must be a dict, such as {"enable_thinking": False}.')
        if self.steps > MAX_STEPS:
            raise RatherError(f"`steps` can be at most {MAX_STEPS}.")

        method = METHODS[self.method]
        if self.erase is not None:
            _one_of("erase", self.erase, ERASERS)
            if not method.erasers:
                raise RatherError(f"{self.method} erases nothing. Leave `erase` out.")
            if self.erase not in method.erasers:
                ways = " or ".join(f"`erase={each!r}`" for each in method.erasers)
                raise RatherError(f"{self.method} needs {ways}.")
        if self.budget is not None and not method.budgeted:
            raise RatherError(
                f"{self.method} has a fixed cost. Leave `budget` out, or use erasure."
            )
        if self.budget is not None and self.ngrams > 1:
            raise RatherError("A budget chooses its own spans. Leave out `ngrams` or `budget`.")


_DEFAULTS = Settings()


def split_options(
    options: Mapping[str, Any], names: Collection[str] = Options.__optional_keys__
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options in `names`, by default those of `explain`; and the rest, as for a data file.

    An option that is None was not given.
    """
    given = {name: value for name, value in options.items() if value is not None}
    own = {name: value for name, value in given.items() if name in names}
    return own, {name: value for name, value in given.items() if name not in names}


def at_least(least: int, name: str, value: object) -> int:
    """`value` if it is a whole number of `least` or more."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise RatherError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _one_of(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise unknown(name, value, choices)
