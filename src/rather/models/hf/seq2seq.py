"""Encoder-decoders, and the language pairs of translators. The prefix is the output so far."""

import copy
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import regex

from rather.core.errors import RatherError, unknown
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.core.settings import LANGUAGES
from rather.models.edits import Tokens
from rather.models.generator import without_trailing_spaces
from rather.models.hf.engine.network import Network
from rather.models.hf.language import NetworkGenerator
from rather.models.hf.tokenizer import HfTokenizer
from rather.models.text.encoding import Encoded, Piece, Placed, as_written, encode, fit, joined
from rather.models.text.spelling import Speller

# As in en_XX and fra_Latn, or M2M100's __fr__.
_CODE = regex.compile(r"([a-z]{2,3}_[A-Z][A-Za-z]{1,3})|__([a-z]{2,3})__")


class LanguagePair(NamedTuple):
    source: HfTokenizer
    target: HfTokenizer
    # What the decoder reads before the first word: its start, then a start or language tag.
    start: Tokens
    warnings: tuple[str, ...] = ()


class LanguagePairs:
    """`codes` is empty unless the model must be told its languages, as NLLB and mBART must."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        vocabulary = tokenizer.get_vocab() if hasattr(tokenizer, "src_lang") else {}
        matches = ((_CODE.fullmatch(token), id_) for token, id_ in vocabulary.items())
        self._ids = {code[1] or code[2]: id_ for code, id_ in matches if code}
        self._ids |= getattr(tokenizer, "lang_code_to_id", {})
        self.codes = sorted(self._ids)
        # Each holds a copy of the tokenizer, which is large.
        self.of = functools.lru_cache(maxsize=4)(self._of)

    def _of(self, source: str | None = None, target: str | None = None) -> LanguagePair:
        generation, tokenizer = self._model.generation_config, self._tokenizer
        start = generation.decoder_start_token_id
        if start is None:
            start = getattr(self._model.config, "decoder_start_token_id", None)
        tag = generation.forced_bos_token_id
        warnings: tuple[str, ...] = ()
        if self.codes:
            source, target, warnings = self._languages(source, target, (tag, start))
            tokenizer = copy.deepcopy(tokenizer)  # setting a language changes it
            tokenizer.src_lang, tokenizer.tgt_lang = source, target
        reader, writer = HfTokenizer(tokenizer), HfTokenizer(tokenizer, target=True)
        tokens = writer.tokenise(["a"])
        first_word = next(n for n, token in enumerate(tokens) if token.text is not None)
        leading = [token.id for token in tokens[:first_word]]
        if target and self.codes:
            # mBART's tag ends a text, and is moved round to start the decoder.
            if not leading and self._model.config.model_type != "m2m_100":
                return LanguagePair(reader, writer, (self._ids[target],), warnings)
            tag = self._ids[target]
        if start is None and generation.bos_token_id is not None:
            return LanguagePair(reader, writer, (generation.bos_token_id,), warnings)  # as T5Gemma
        if start is None:
            raise RatherError("Set model.generation_config.decoder_start_token_id, then wrap it.")
        return LanguagePair(reader, writer, (start, *(leading if tag is None else [tag])), warnings)

    def _languages(
        self, source: str | None, target: str | None, tags: tuple[int | None, ...]
    ) -> tuple[str, str, tuple[str, ...]]:
        """A tokenizer's source is English until it is set, so it counts only beside a target."""
        saved = [code for tag in tags for code, id_ in self._ids.items() if id_ == tag]
        default = self._tokenizer.tgt_lang or next(iter(saved), None)
        guessed = source is None or target is None
        if default and default != self._tokenizer.src_lang:
            source, target = source or self._tokenizer.src_lang, target or default
        if source is None or target is None:
            raise RatherError(
                "This model translates between many languages. Name yours with `source_language` "
                f"and `target_language`, by codes such as {', '.join(self.codes[:3])}."
            )
        for code in (source, target):
            if code not in self._ids:
                raise unknown("language", code, self.codes)
        said = (
            f"It translates from {source} to {target}, as its own settings say. "
            "`source_language` and `target_language` choose."
        )
        return source, target, (said,) if guessed else ()


class Seq2Seq(NetworkGenerator):
    inputs, translates = frozenset(("text", "prefix")), True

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
        self.accept(question)
        return self.read(question, [as_written(question, 0)], room)

    def read(self, question: Question, contents: Sequence[Sequence[Piece]], room: int) -> Encoded:
        self.accept(question, "pair")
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
