"""Tokenises as the tokenizer would by default, and says which characters each token came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import regex

from rather.core.errors import RatherError


class Token(NamedTuple):
    id: int
    # Which of the texts it came from; None if the tokenizer added it.
    text: int | None = None
    start: int = 0
    end: int = 0
    type: int | None = None


def tokenise(
    tokenizer: Any, texts: Sequence[str], *, specials: bool = True, target: bool = False
) -> list[Token]:
    """The tokens of one text or a pair. `target` uses a translator's output vocabulary."""
    # As a batch of one, so that an emptied second text still makes a pair.
    names = ("text_target", "text_pair_target") if target else ("text", "text_pair")
    batch = {name: [text] for name, text in zip(names, texts, strict=False)}
    extra = {"return_offsets_mapping" if tokenizer.is_fast else "return_special_tokens_mask": True}
    encoded = tokenizer(**batch, add_special_tokens=specials, verbose=False, **extra)
    ids = encoded["input_ids"][0]
    types = encoded["token_type_ids"][0] if "token_type_ids" in encoded else [None] * len(ids)
    if tokenizer.is_fast:
        places = zip(encoded.sequence_ids(0), encoded["offset_mapping"][0], strict=True)
        return [
            Token(id_, text, start, end, type_)
            for id_, type_, (text, (start, end)) in zip(ids, types, places, strict=True)
        ]

    body = [token for n, text in enumerate(texts) for token in _aligned(tokenizer, text, n, target)]
    added = encoded["special_tokens_mask"][0]
    if [token.id for token in body] != [id_ for id_, no in zip(ids, added, strict=True) if not no]:
        raise RatherError(
            f"{type(tokenizer).__name__} does not say where its tokens are in this text. "
            "Use a fast tokenizer, or wrap the model as a function."
        )
    own = iter(body)
    return [
        (Token(id_) if no else next(own))._replace(type=type_)
        for id_, type_, no in zip(ids, types, added, strict=True)
    ]


def plain_ids(tokenizer: Any, texts: list[str], target: bool = False) -> list[list[int]]:
    """Each text's ids, with no special tokens added."""
    if not texts:
        return []
    name = "text_target" if target else "text"
    ids: list[list[int]] = tokenizer(**{name: texts}, add_special_tokens=False, verbose=False)[
        "input_ids"
    ]
    return ids


def _aligned(tokenizer: Any, text: str, number: int, target: bool) -> list[Token]:
    """Offsets for a Python tokenizer, which gives none: a word at a time, checked by decoding."""
    words = list(regex.finditer(r"\s*\S+|\s+", text))
    tokens: list[Token] = []
    for word, ids in zip(words, plain_ids(tokenizer, [w[0] for w in words], target), strict=True):
        pieces = _pieces(tokenizer, ids, target)
        start, waiting = word.start(), []
        letters = word.end() - len(word[0].lstrip())
        for count, id_ in enumerate(ids, 1):
            waiting.append(id_)
            spelt = tokenizer.convert_tokens_to_string(pieces[:count]).strip()
            end = word.end() if count == len(ids) else letters + len(spelt)
            # A byte or a normalised character spells nothing yet: it shares the next token's span.
            if count == len(ids) or (end > max(start, letters) and text.startswith(spelt, letters)):
                tokens += [Token(each, number, start, end) for each in waiting]
                start, waiting = end, []
            elif not spelt and count == 1 and start < letters:
                tokens.append(Token(waiting.pop(), number, start, letters))
                start = letters
    return tokens


def _pieces(tokenizer: Any, ids: list[int], target: bool) -> list[str]:
    if getattr(tokenizer, "separate_vocabs", False) and not target:
        source = {id_: piece for piece, id_ in tokenizer.get_src_vocab().items()}
        return [source[id_] for id_ in ids]
    pieces: list[str] = tokenizer.convert_ids_to_tokens(ids)
    return pieces
