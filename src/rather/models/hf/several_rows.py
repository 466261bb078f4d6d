"""Models that read one input as several rows, and compare the rows' outputs."""

import itertools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rather.core.question import Question
from rather.models.hf.backend import NetworkBackend, row_of
from rather.models.hf.engine.probes import Lookup, Row
from rather.models.readout import Want
from rather.models.text.encoding import Encoded, fit, started


class SeveralRows(NetworkBackend):
    """An edit computes again only the rows that it changes."""

    # How many of a row's outputs are read.
    width = 1

    @property
    def hidden_states(self) -> None:
        return None

    @abstractmethod
    def facts(self) -> list[object]:
        """What decides its answers besides the network and its tokenizer."""

    def sample(self, question: Question) -> Encoded:
        return self.plain(question)

    def fitted(self, row: Encoded, limit: int | None) -> Encoded:
        row = row if row.tokens else started(self.tokenizer, row)
        return fit(row, limit, 0, self.as_the_tokenizer_cuts)

    @property
    def pair_limit(self) -> int | None:
        """Pipelines and sentence-transformers save, and cut at, the tokenizer's limit."""
        return self.limit and min(self.limit, self.tokenizer.original.model_max_length)

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        every, columns = row_of(encoded), np.arange(self.width)
        parts: tuple[Any, ...] = every[:3]
        return [
            Lookup(Row(*(part[start:end] for part in parts)), 0, columns)
            for start, end in itertools.pairwise((0, *encoded.rows))
        ]


def stacked(question: Question, rows: Sequence[Encoded]) -> Encoded:
    def joined(name: str) -> tuple[Any, ...]:
        return tuple(itertools.chain.from_iterable(getattr(row, name) for row in rows))

    others: dict[str, Any] = {
        name: tuple(dict.fromkeys(joined(name))) for name in ("fixed", "cut", "warnings")
    }
    ends = tuple(itertools.accumulate(len(row.tokens) for row in rows))
    return replace(Encoded(question, joined("tokens"), rows=ends), **others)
