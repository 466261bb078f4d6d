"""The options of an explanation, validated before any model runs."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypedDict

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


ERASERS = ("mask", "zero", "delete", "attention")
METHODS = {
    "erasure": Method(erasers=ERASERS, budgeted=True),
    "input-x-gradient": Method(gradients=True),
    "gradient-norm": Method(signed=False, gradients=True),
    "integrated-gradients": Method(gradients=True, erasers=("mask", "zero")),
    "erase-and-swap": Method(gradients=True, erasers=ERASERS[:3], also=("attention",)),
    "shapley": Method(erasers=ERASERS, budgeted=True),
}
SCORES = ("margin", "pairwise-probability", "probability-difference")
UNITS = ("word", "token", "sentence", "line", "message")
MAX_STEPS = 2000
# The options that say how an input is read. The others say how it is explained.
READING = ("chat", "system", "chat_options", "bos", "exact", "truncate")


class Options(TypedDict, total=False):
    """The keyword form of `Settings`."""

    method: str
    score: str
    contrastive: bool
    unit: str | Sequence[object]
    ngrams: int
    segment: int | str | None
    erase: str | None
    budget: int | None
    steps: int
    exact: bool
    bos: bool
    truncate: bool
    chat: bool
    system: str | None
    chat_options: Mapping[str, Any]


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

    def _check(self) -> None:
        _one_of("method", self.method, tuple(METHODS))
        _one_of("score", self.score, SCORES)
        if not isinstance(self.unit, tuple):
            _one_of("unit", self.unit, UNITS)
        for name in ("contrastive", "exact", "bos", "truncate", "chat"):
            if not isinstance(getattr(self, name), bool):
                raise RatherError(f"{name} must be True or False.")
        if not isinstance(self.chat_options, dict):
            raise RatherError('chat_options must be a dict, such as {"enable_thinking": False}.')
        if self.steps > MAX_STEPS:
            raise RatherError(f"steps can be at most {MAX_STEPS}.")

        method = METHODS[self.method]
        if self.erase is not None:
            _one_of("erase", self.erase, ERASERS)
            if not method.erasers:
                raise RatherError(f"{self.method} erases nothing. Leave erase out.")
            if self.erase not in method.erasers:
                raise RatherError(f"{self.method} needs erase={' or '.join(method.erasers)}.")
        if self.budget is not None and not method.budgeted:
            raise RatherError(f"{self.method} has a fixed cost. Leave budget out, or use erasure.")
        if self.budget is not None and self.ngrams > 1:
            raise RatherError("A budget chooses its own spans. Leave out ngrams or budget.")


def split_options(
    options: Mapping[str, Any], names: Collection[str] = Options.__optional_keys__
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options in `names`, by default those of `explain`; and the rest, as for a data file."""
    own = {name: value for name, value in options.items() if name in names}
    return own, {name: value for name, value in options.items() if name not in names}


def at_least(least: int, name: str, value: object) -> int:
    """`value` if it is a whole number of `least` or more."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise RatherError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _one_of(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise unknown(name, value, choices)
