"""Outcomes as people type them, turned into the tokens that the model would write."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from rather.core.errors import RatherError
from rather.core.spacing import Gap, gaps_after
from rather.models.edits import Tokens
from rather.models.text.encoding import Tokenizer

# Before an outcome, it forbids a space: "‿ing" goes on with the prompt's last word.
JOIN = "‿"
# Texts that an outcome is tokenised after when it would merge with the end of the real one.
_ANCHORS = ("a", "0", ".", ")", "|")
_TAIL = 48
_MANY = 100


class Spelling(NamedTuple):
    """An outcome as it follows the prompt. It is `certain` unless another spacing is as natural."""

    text: str
    certain: bool = True


class Speller:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def spell(self, tail: str, gap: str | None, outcomes: Sequence[str]) -> list[Spelling]:
        """The outcomes as they follow `tail`. `gap` is the space between them, if it is known."""
        special = set(self.tokenizer.special.values())
        gap_before = gaps_after(tail)

        def spelt(outcome: str) -> Spelling:
            # A space after a word belongs to the next one, and would be a rare token of its own.
            text = outcome.rstrip(" \u00a0") or outcome
            if text in special:
                return Spelling(text)
            if text.startswith(JOIN) and text != JOIN:
                return Spelling(text.removeprefix(JOIN))
            lead = gap_before(text) if gap is None else Gap(gap, certain=True)
            return Spelling(lead.text + text.lstrip(" ") if lead.text else text, lead.certain)

        return list(map(spelt, outcomes))

    def ids(self, tail: str, texts: Sequence[str]) -> list[Tokens]:
        """The tokens of each text where it follows `tail`, which stays tokenised as it was."""
        spelt = self.ids_if_any(tail, texts)
        if not all(spelt):
            raise RatherError(
                f"The tokenizer has no tokens for {texts[spelt.index(())]!r} here. "
                "Choose another outcome."
            )
        return spelt

    def ids_if_any(self, tail: str, texts: Sequence[str]) -> list[Tokens]:
        # After a word, a space starts a new token whatever the word was.
        spaced = bool(tail[-1:].strip()) and all(text[0] == " " for text in texts)
        if spaced and len(texts) >= _MANY and (together := self._in_one_text(texts)):
            return together
        spelt: dict[int, Tokens] = {}
        for anchor in (tail[-_TAIL:], *_ANCHORS):
            if not (waiting := [n for n in range(len(texts)) if n not in spelt]):
                break
            start, *encoded = self.tokenizer.ids([anchor, *(anchor + texts[n] for n in waiting)])
            for n, ids in zip(waiting, encoded, strict=True):
                if ids[: len(start)] == start:
                    spelt[n] = ids[len(start) :]
        return [spelt.get(n, ()) for n in range(len(texts))]

    def text(self, ids: Tokens) -> str:
        """What these tokens add to a text, with any space that they begin with."""
        anchor, size = self._anchor
        return self.tokenizer.decode((*anchor, *ids))[size:]

    @cached_property
    def _anchor(self) -> tuple[Tokens, int]:
        # Alone, a first token loses its space.
        (ids,) = self.tokenizer.ids(_ANCHORS[:1])
        return ids, len(self.tokenizer.decode(ids))

    def _in_one_text(self, texts: Sequence[str]) -> list[Tokens] | None:
        """Spaced texts, tokenised as one: 10,000 calls would take as long as the model does.

        None unless each text ends where a token does.
        """
        if any(text[-1].isspace() for text in texts):
            return None
        parts = [_ANCHORS[0], *texts]
        tokens = self.tokenizer.tokenise(["".join(parts)], specials=False)
        counts = {token.end: count for count, token in enumerate(tokens, 1)}
        cuts = [counts.get(end) for end in itertools.accumulate(map(len, parts))]
        ids = tuple(token.id for token in tokens)
        return None if None in cuts else [ids[a:b] for a, b in itertools.pairwise(cuts)]
