"""Masked language models. An outcome of k tokens gets k masks, filled from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import regex

from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.core.units import WORD, Unit
from rather.models import events
from rather.models.backend import Choice
from rather.models.edits import Tokens
from rather.models.events import Event
from rather.models.hf.backend import row_of
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Lookup, Row
from rather.models.hf.language import NetworkLanguage
from rather.models.language import Group
from rather.models.readout import Want
from rather.models.text.encoding import Encoded, Piece, encode, fit, from_the_start, whole
from rather.models.text.spelling import Speller

# Stands in a context for a mask that is still to be filled.
_OPEN = -1


class Masked(NetworkLanguage):
    reads = frozenset(("exact", "truncate"))
    inputs = frozenset(("text", "pair", "mask"))
    first = (_OPEN,)

    def __init__(
        self, model: Any, tokenizer: Any, info: ModelInfo, batch_tokens: int | None = None
    ) -> None:
        super().__init__(model, tokenizer, info)
        if self.mask_id is None:
            raise RatherError("This tokenizer has no mask token. Choose another task.")
        self.prefer("mask")
        self.speller = Speller(self.tokenizer)
        self.network = Network(model, self.samples(" [MASK]"), batch_tokens=batch_tokens)

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question)
        token = self.tokenizer.original.mask_token
        # Either usual spelling works with every model.
        pattern = "|".join(map(regex.escape, (token, "[MASK]", "<mask>")))
        masks = [
            Unit.of(question.segments, index, *match.span())
            for index, text in enumerate(question.texts)
            for match in regex.finditer(pattern, text)
        ]
        if len(masks) != 1:
            raise RatherError(
                f"The input has {len(masks) or 'no'} masks. Put one {token} where the outcome goes."
            )
        (mask,) = masks
        text = question.texts[mask.segment]
        before = text[: mask.start]
        tail = before if question.settings.exact else before.rstrip(" ")
        texts = [[whole(question, n)] for n in range(len(question.segments))]
        after = Piece(text[mask.end :], mask.segment, mask.end, literal=True)
        texts[mask.segment] = [Piece(tail, mask.segment, literal=True), Piece(token), after]

        encoded = encode(self.tokenizer, question, texts)
        encoded = replace(
            encoded,
            fixed=(*encoded.fixed, mask),
            tail=tail,
            carried=before[len(tail) :],
            attached=True,
        )
        return fit(encoded, self.limit, room, self._farthest_first)

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        row, at = row_of(encoded), self._mask_position(encoded)

        def spread(values: Tokens, filling: Tokens) -> Tokens:
            return values and (*values[:at], *filling, *values[at + 1 :])

        lookups = []
        for context, *wanted in wants:
            filled = Row(
                spread(row.ids, tuple(row.ids[at] if id_ == _OPEN else id_ for id_ in context)),
                spread(row.origin, (-1,) * len(context)),
                spread(row.types, row.types[at : at + 1] * len(context)),
            )
            lookups.append(Lookup(filled, at + context.index(_OPEN), *wanted))  # type: ignore[arg-type]
        return lookups

    def distinct(self, group: Sequence[Tokens]) -> Group:
        return tuple(dict.fromkeys(group))

    def event(self, group: Group, rivals: Group) -> Event:
        return tuple(term for ids in group for term in _masked(events.begins_with([ids]), len(ids)))

    def rest(self, group: Group) -> Event:
        if len({len(ids) for ids in group}) > 1:
            raise RatherError(
                "In a masked model, outcomes of different lengths have no common REST. Name a foil."
            )
        return _masked(super().rest(group), len(group[0]))

    def spare(self, encoded: Encoded) -> int:
        return 0  # one mask predicts one token

    def offered(self, encoded: Encoded, word: Choice) -> Choice | None:
        ending = encoded.carried and regex.match(WORD, word.text)
        if ending or word.ids[0] in self.tokenizer.special:
            return None
        return super().offered(encoded, word)

    def _mask_position(self, encoded: Encoded) -> int:
        return encoded.ids.index(self.mask_id)

    def _farthest_first(self, encoded: Encoded) -> list[int]:
        at = self._mask_position(encoded)
        return sorted(from_the_start(encoded), key=lambda n: -abs(n - at))


def _masked(event: Event, size: int) -> Event:
    padded = {
        (context, pick): (context + (_OPEN,) * (size - len(context)), pick)
        for context, pick in events.steps_of(event)
    }
    return tuple(tuple(map(padded.__getitem__, term)) for term in event)
