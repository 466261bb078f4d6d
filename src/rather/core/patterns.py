"""Regular expressions over users' text: their own, and English words of negation."""

from collections.abc import Callable
from typing import TypeAlias

import regex

from rather.core.errors import RatherError

NEGATION = regex.compile(
    r"\b(?:no|not|never|none|nothing|nobody|nowhere|neither|nor|cannot|\w+n['’]t)\b",
    regex.IGNORECASE,
)
Places: TypeAlias = list[tuple[int, int]]
_PATIENCE = 2  # seconds that a pattern may spend on one text


def matcher(pattern: str) -> Callable[[str], Places]:
    """Finds where a user's regular expression matches some text."""
    try:
        compiled = regex.compile(pattern)
    except (regex.error, TypeError, RecursionError) as error:
        raise RatherError(f"The pattern is no regular expression ({error}). Correct it.") from None

    def find(text: str) -> Places:
        try:
            return [m.span() for m in compiled.finditer(text, timeout=_PATIENCE) if m[0]]
        except TimeoutError:
            raise RatherError(
                f"The pattern took over {_PATIENCE} seconds on one text. Simplify it."
            ) from None

    return find
