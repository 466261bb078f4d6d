"""Rankers that run in this process: cross-encoders, reward models and embedders."""

import functools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import regex
import torch
from torch import Tensor

from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.core.settings import Settings
from rather.core.units import Segment
from rather.models.backend import Query
from rather.models.hf.backend import SeveralRows, stacked
from rather.models.hf.engine.network import Network
from rather.models.hf.layouts import DOCUMENT, PAIR, QUERY, Layout
from rather.models.ranking import Ranker
from rather.models.text import chat
from rather.models.text.encoding import Encoded, encode, whole

# Enough for a question's three texts to stay while their edited copies pass through.
_REMEMBERED_ROWS = 16


class NetworkRanker(SeveralRows, Ranker):
    def __init__(self, model: Any, tokenizer: Any, info: ModelInfo, layout: Layout | None) -> None:
        super().__init__(model, tokenizer, replace(info, log_odds=False))
        self.layout = layout
        self.reads |= {"truncate"}
        self.prefer_masks()

    @abstractmethod
    def scores(self, outputs: Tensor) -> Tensor:
        """The fact's and the foil's, from the outputs [row, width]."""

    def facts(self) -> list[object]:
        return self.layout.facts() if self.layout else []

    def combining(self, query: Query) -> Callable[[Tensor], Tensor]:
        def combine(values: Tensor) -> Tensor:
            both = self.scores(values.view(-1, self.width + 1)[:, :-1])
            return torch.cat([both[query.plan.wants[0].columns.tolist()], both.logsumexp(0, True)])

        return combine

    def _connect(self, **arguments: Any) -> None:
        self.network = Network(self.model, self.samples(), **arguments)
        if self.layout and not self.layout.has_head:
            self.network.head = None  # its last linear layer lies inside the transformer


class CrossEncoder(NetworkRanker):
    """It reads the query with each text: by its `layout`, as a chat and its reply, or paired."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        info: ModelInfo,
        batch_tokens: int | None = None,
        layout: Layout | None = None,
    ) -> None:
        super().__init__(model, tokenizer, info, layout)
        choosing = any("ForMultipleChoice" in type(part).__name__ for part in model.modules())
        labels = 1 if choosing else (layout.library if layout else model.config).num_labels
        if labels > 2:
            raise RatherError(f"A ranker gives one score, not {labels}. Load this as a classifier.")
        if labels == 2:
            second = model.config.id2label[1]
            self.warnings = (f"This model has two outputs. The log-odds of {second} is the score.",)
        if not layout:
            self.reads |= {"chat", "system", "chat_options"}
            self.inputs |= {"chat"} if self.tokenizer.chats else set()
            self._refuse_a_template_without_replies()

        def call(model: Any, given: dict[str, Any]) -> Tensor:
            if choosing:  # each row is a question with one choice
                given = {k: v[:, None] if isinstance(v, Tensor) else v for k, v in given.items()}
            logits: Tensor = layout.outputs(given) if layout else model(**given).logits
            return logits.diff() if labels == 2 else logits

        self._connect(
            to_columns=lambda score: score.expand(-1, 4), call=call, batch_tokens=batch_tokens
        )

    def read(self, question: Question) -> Encoded:
        *asked, fact, foil = range(len(question.segments))
        return stacked(question, [self._row(question, [*asked, text]) for text in (fact, foil)])

    def scores(self, outputs: Tensor) -> Tensor:
        return outputs[:, 0]

    def _row(self, question: Question, segments: list[int]) -> Encoded:
        if self.layout:
            row = self.layout.row(self.tokenizer, question, PAIR, segments)
            return self.fitted(row, self.layout.limits[PAIR])
        texts = [[whole(question, n)] for n in segments]
        if not (question.messages or self.tokenizer.chats):
            return self.fitted(encode(self.tokenizer, question, texts), self.pair_limit)
        messages = (*(question.messages or [{"role": "user"}]), {"role": "assistant"})
        options = question.settings.chat_options
        pieces, warnings = chat.render(self.tokenizer, messages, texts, options)
        row = encode(self.tokenizer, question, [pieces], specials=False).warn(*warnings)
        return self.fitted(row, self.limit)

    def _refuse_a_template_without_replies(self) -> None:
        sample = [{"role": role, "content": f"the {role}'s text"} for role in ("user", "assistant")]
        if self.tokenizer.chats and sample[1]["content"] not in self.tokenizer.render(sample, {}):
            raise RatherError(
                "This model's chat template shows no reply, so it is no reward model. Use "
                "rather.wrap(sentence_transformers.CrossEncoder(name)) for a reranker."
            )


class Embedder(NetworkRanker):
    """It embeds the query and each text apart, as its `layout` says."""

    def __init__(self, layout: Layout, info: ModelInfo, batch_tokens: int | None) -> None:
        super().__init__(layout.model, layout.tokenizer, info, layout)
        self.prefer("delete")  # masks would be averaged into the vector
        self.warnings = layout.warnings
        if regex.search(r"(?i)\be5\b", info.name) and not layout.prompts[QUERY]:
            self.warnings += (
                "E5 was trained with 'query: ' and 'passage: ' before its texts, and this "
                "checkpoint adds neither. Write them into your texts, as your own search does.",
            )

        @functools.lru_cache(_REMEMBERED_ROWS)
        def row(number: int, segment: Segment, unit: Any, truncate: bool) -> Encoded:
            alone = Question((segment,) * (number + 1), Settings(unit=unit, truncate=truncate))
            role = DOCUMENT if number else QUERY
            return self.fitted(
                layout.row(self.tokenizer, alone, role, [number]), layout.limits[role]
            )

        self._row, self._similarity = row, layout.library.similarity
        self.width = 2 * layout.library.get_embedding_dimension()
        self._connect(
            to_columns=torch.clone,
            call=lambda _, given: layout.outputs(given),
            batch_tokens=batch_tokens,
        )

    def read(self, question: Question) -> Encoded:
        how = question.settings.unit, question.settings.truncate
        return stacked(question, [self._row(*text, *how) for text in enumerate(question.segments)])

    def scores(self, outputs: Tensor) -> Tensor:
        as_queries, as_documents = outputs.chunk(2, dim=-1)
        similarities: Tensor = self._similarity(as_queries[:1], as_documents[1:])[0]
        return similarities
