"""Outcomes as people type them, turned into the tokens that the model would write."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import regex

from rather.core.errors import RatherError
from rather.core.units import UNSPACED
from rather.models.engine.probes import Tokens
from rather.models.text.encoding import special_tokens
from rather.models.text.offsets import plain_ids

# No space follows a space, an opening bracket or quote, "l'", "well-", or an unspaced script.
_OPEN = regex.compile(
    rf"""(?:^|[\s\p{{Ps}}\p{{Pi}}¿¡{UNSPACED}\u3000-\u303f\uff00-\uff65]|(?:^|[\s(\[])["']"""
    r"|[^\WsS]['’]|\w-)\Z"
)
_ATTACHED = regex.compile(rf"[\s\p{{P}}{UNSPACED}]|n['’]t\b")
# Texts that an outcome is tokenised after when it would merge with the end of the real one.
_ANCHORS = ("a", "0", ".", ")", "|")
_TAIL = 48


def space_between(before: str, after: str) -> str:
    """The space that a person means between two texts: one, or none."""
    return "" if not after or _OPEN.search(before[-3:]) or _ATTACHED.match(after) else " "


class Speller:
    """`target` uses a translator's output vocabulary."""

    def __init__(self, tokenizer: Any, target: bool = False) -> None:
        self.tokenizer = tokenizer
        self._target = target

    @cached_property
    def special(self) -> dict[int, str]:
        return special_tokens(self.tokenizer)

    def spell(self, tail: str, gap: str | None, outcomes: Sequence[str]) -> list[str]:
        """The outcomes as they follow `tail`. `gap` is the space between them, if it is known."""
        special = set(self.special.values())
        if gap is not None:
            return [o if o in special else gap + o.lstrip(" ") if gap else o for o in outcomes]
        if not space_between(tail, "a"):
            return list(outcomes)
        attached = _ATTACHED.match
        return [o if attached(o) or o in special else " " + o for o in outcomes]

    def ids(self, tail: str, texts: Sequence[str]) -> list[Tokens]:
        """The tokens of each text where it follows `tail`, which stays tokenised as it was."""
        found: list[Tokens | None] = [None] * len(texts)
        # A space starts a new token whatever came before it, and a short anchor is faster.
        short = bool(tail[-1:].strip()) and all(text[0] == " " for text in texts)
        waiting: Sequence[int] = range(len(texts))
        for anchor in _ANCHORS if short else (tail[-_TAIL:], *_ANCHORS):
            (start,) = plain_ids(self.tokenizer, [anchor], self._target)
            size = len(start)
            encoded = self._encode([anchor + texts[n] for n in waiting])
            for n, ids in zip(waiting, encoded, strict=True):
                if ids[:size] == start:
                    found[n] = tuple(ids[size:])
            if not (waiting := [n for n in waiting if found[n] is None]):
                break
        if not all(found):
            text = next(text for text, ids in zip(texts, found, strict=True) if not ids)
            raise RatherError(
                f"The tokenizer has no tokens for {text!r} here. Choose another outcome."
            )
        return found  # type: ignore[return-value]

    def text(self, ids: Tokens) -> str:
        """What these tokens add to a text, with any space that they begin with."""
        anchor, size = self._anchor
        return str(self._decode([*anchor, *ids])[size:])

    @cached_property
    def _anchor(self) -> tuple[list[int], int]:
        # Alone, a first token loses its space.
        (ids,) = plain_ids(self.tokenizer, [_ANCHORS[0]], self._target)
        return ids, len(self._decode(ids))

    def _decode(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def _encode(self, texts: list[str]) -> list[list[int]]:
        if not self.tokenizer.is_fast:
            return plain_ids(self.tokenizer, texts, self._target)
        # For 10,000 foils the wrapper takes longer than the model. `ids` has just called it, which
        # turned the backend's padding and truncation off.
        backend = self.tokenizer.backend_tokenizer
        return [each.ids for each in backend.encode_batch_fast(texts, add_special_tokens=False)]
