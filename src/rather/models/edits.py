"""Changes to an input's tokens, which are named by their indices. Deleting text needs none."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Tokens: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Hide:
    """No other token attends to these."""

    tokens: Tokens


@dataclass(frozen=True)
class Fade:
    """Each embedding is `kept` of the way from zero, or from the mask's embedding, to itself."""

    tokens: Tokens
    to: Literal["zero", "mask"]
    kept: float = 0.0


@dataclass(frozen=True)
class Swap:
    """The token with this `id` stands in the place of each of these."""

    tokens: Tokens
    id: int


Edit: TypeAlias = Hide | Fade | Swap
