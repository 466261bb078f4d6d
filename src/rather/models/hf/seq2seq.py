"""Encoder-decoders, such as translators. The prefix is the decoder's output so far."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.core.settings import LANGUAGES
from rather.models.generator import without_trailing_spaces
from rather.models.hf.engine.network import Network
from rather.models.hf.language import NetworkGenerator
from rather.models.hf.language_pairs import LanguagePairs
from rather.models.text.encoding import Encoded, Piece, Placed, as_written, encode, fit, joined
from rather.models.text.spelling import Speller


class Seq2Seq(NetworkGenerator):
    def __init__(
        self, model: Any, tokenizer: Any, info: ModelInfo, batch_tokens: int | None = None
    ) -> None:
        super().__init__(model, tokenizer, info)
        self._pairs = LanguagePairs(model, tokenizer)
        languages = dict.fromkeys(LANGUAGES, self._pairs.codes[0]) if self._pairs.codes else {}
        self.reads = frozenset(("exact", "truncate", *languages))
        # A language changes only the special tokens, so any pair spells an outcome the same.
        self.speller = Speller(self._pairs.of(*languages.values()).target)
        self.network = Network(model, self.samples(**languages), batch_tokens=batch_tokens)

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question, "prefix")
        return self.read(question, [as_written(question, 0)], room)

    def read(self, question: Question, contents: Sequence[Sequence[Piece]], room: int) -> Encoded:
        self.accept(question, "pair", "prefix")
        settings = question.settings
        pair = self._pairs.of(settings.source_language, settings.target_language)
        source = encode(pair.source, question, contents)
        source = fit(source, self.limit, 0, self.as_the_tokenizer_cuts)
        prefix = as_written(question, len(question.segments) - 1) if question.prefixed else []
        prefix, carried = without_trailing_spaces(prefix, settings.exact)
        target = encode(pair.target, question, [prefix], specials=False)
        written = (*map(Placed, pair.start), *target.tokens)
        if self.limit is not None and len(written) + room > self.limit:
            raise RatherError(
                f"The prefix and the outcome have {len(written) + room:,} tokens and the model "
                f"takes {self.limit:,}. Shorten the prefix."
            )
        return replace(
            source.warn(*pair.warnings),
            tokens=(*source.tokens, *written),
            source=len(source.tokens),
            fixed=(*source.fixed, *target.fixed),
            tail=joined(prefix),
            carried=carried,
        )
