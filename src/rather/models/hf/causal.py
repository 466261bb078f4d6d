"""Causal language models that run in this process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import regex

from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.models.abilities import Vocabulary
from rather.models.causal import Causal
from rather.models.hf.engine.network import Network
from rather.models.hf.language import NetworkGenerator
from rather.models.hf.tools import with_plain_tools
from rather.models.hf.vocabulary import NetworkVocabulary
from rather.models.text.encoding import Encoded, Piece
from rather.models.text.spelling import Speller


class CausalNetwork(NetworkGenerator, Causal):
    def __init__(
        self, model: Any, tokenizer: Any, info: ModelInfo, batch_tokens: int | None = None
    ) -> None:
        super().__init__(model, tokenizer, info)
        self.speller = Speller(self.tokenizer)
        self.network = Network(model, self.samples(), causal=True, batch_tokens=batch_tokens)

    def encode(self, question: Question, room: int = 0) -> Encoded:
        encoded = super().encode(question, room)
        tuned = regex.search(r"(?i)instruct|chat|-it\b", self.info.name.rpartition("/")[2])
        if tuned and self.tokenizer.original.chat_template and not question.messages:
            return encoded.warn(
                "This chat model read the text raw. Set `chat=True` to use its template."
            )
        return encoded

    def read(self, question: Question, contents: Sequence[Sequence[Piece]], room: int) -> Encoded:
        options = with_plain_tools(question.settings.chat_options)
        settings = replace(question.settings, chat_options=options)
        return super().read(replace(question, settings=settings), contents, room)

    def vocabulary(self) -> Vocabulary:
        return NetworkVocabulary(
            self.network, self.speller, len(self.tokenizer.original), self.limit
        )
