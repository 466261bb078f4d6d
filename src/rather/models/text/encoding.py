"""An input as tokens, each traced back to the user's text or marked as the template's."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import regex

from rather.core.errors import RatherError
from rather.core.question import Question
from rather.core.units import Unit
from rather.models.edits import Tokens

SHORTEN = "Shorten it, or set `truncate=True` to cut it."
_NAME_END = regex.compile(r"[^\W_](?=[\W_])", regex.REVERSE)


class Token(NamedTuple):
    id: int
    # Which of the texts it came from; None if the tokenizer added it.
    text: int | None = None
    start: int = 0
    end: int = 0
    type: int | None = None


class Tokenizer(Protocol):
    # The ids of the unknown, start and end tokens, where there are any.
    unknown: int | None
    start: int | None
    end: int | None

    @property
    def chats(self) -> bool:
        """Whether it has a chat template."""

    @property
    def special(self) -> Mapping[int, str]:
        """Each control token's text. In a user's text, `encoding.encode` spells these out."""

    def tokenise(self, texts: Sequence[str], *, specials: bool = True) -> list[Token]:
        """The tokens of one text or a pair, as the model reads them by default."""

    def ids(self, texts: Sequence[str]) -> list[Tokens]:
        """Each text's tokens, with no special one added."""

    def decode(self, ids: Tokens) -> str: ...

    def render(self, messages: Sequence[Mapping[str, Any]], options: Mapping[str, Any]) -> str:
        """A chat's prompt, up to the reply."""


class Piece(NamedTuple):
    """Part of a prompt: the user's, from `start` in `segment`, or else the template's."""

    text: str
    segment: int | None = None
    start: int = 0
    # Whether it is mere text, in which a control token's spelling is ordinary characters.
    literal: bool = False


class Placed(NamedTuple):
    """A token and the user's characters behind it. Special and template tokens have none."""

    id: int
    place: Unit | None = None
    type: int | None = None


@dataclass(frozen=True)
class Encoded:
    """A question's input as the model reads it."""

    question: Question
    tokens: tuple[Placed, ...] = ()
    # How many of the tokens feed an encoder-decoder's encoder.
    source: int = 0
    # The user's characters that are never erased: masks and other special tokens.
    fixed: tuple[Unit, ...] = ()
    cut: tuple[Unit, ...] = ()
    prompt: str | None = None
    # The text that an outcome continues, and the trailing spaces that moved from it to the outcome.
    tail: str = ""
    carried: str = ""
    # Whether the outcome follows with no space of its own, as a chat reply does.
    attached: bool = False
    warnings: tuple[str, ...] = ()
    # Where each row ends, if the tokens are several rows that the model reads apart.
    rows: tuple[int, ...] = ()
    # What a backend without tokens sends in their place.
    request: Any = None

    @property
    def ids(self) -> Tokens:
        return tuple(token.id for token in self.tokens)

    def warn(self, *warnings: str) -> "Encoded":
        return replace(self, warnings=(*self.warnings, *warnings))


def whole(question: Question, segment: int) -> Piece:
    return Piece(question.segments[segment].text, segment, literal=True)


def as_written(question: Question, segment: int) -> list[Piece]:
    """A prompt that the user wrote out whole, or an output so far. Its control tokens are meant."""
    text, quoted = question.segments[segment].text, () if segment else question.quoted
    edges = itertools.pairwise([0, *itertools.chain(*quoted), len(text)])
    return [Piece(text[a:b], segment, a, literal=n % 2 == 1) for n, (a, b) in enumerate(edges)]


def joined(pieces: Sequence[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def encode(
    tokenizer: Tokenizer,
    question: Question,
    texts: Sequence[Sequence[Piece]],
    *,
    specials: bool = True,
) -> Encoded:
    """Tokenise one text or a pair, each made of pieces."""
    strings = [joined(pieces) for pieces in texts]
    ends = [list(itertools.accumulate(len(piece.text) for piece in pieces)) for pieces in texts]
    tokens: list[Placed] = []
    typed: dict[int, Unit] = {}
    tokenised = tokenizer.tokenise(strings, specials=specials)
    for n, pieces in enumerate(texts):
        tokenised = _spelt_out(tokenizer, tokenised, n, pieces, ends[n])
    for token in tokenised:
        place = None
        if token.text is not None:
            string = strings[token.text]
            start, end = _visible(string, token.start, token.end, question.settings.unit != "token")
            place = _in_user_text(question, texts[token.text], ends[token.text], start, end)
            # The unknown token is special too, but it stands for the user's own characters.
            if place and tokenizer.special.get(token.id) == string[start:end]:
                typed[len(tokens)], place = place, None
        tokens.append(Placed(token.id, place, token.type))
    doubled = (
        f"{unit.text!r} is added for you, so the model reads it twice. Leave it out of the text."
        for n, unit in typed.items()
        for beside in (n - 1, n + 1)
        if 0 <= beside < len(tokens) and beside not in typed and tokens[beside].id == tokens[n].id
    )
    return Encoded(question, tuple(tokens), fixed=tuple(typed.values())).warn(*doubled)


def _spelt_out(
    tokenizer: Tokenizer, tokens: list[Token], text: int, pieces: Sequence[Piece], ends: list[int]
) -> list[Token]:
    """With the control tokens in that text's literal pieces tokenised as their characters.

    The text is cut inside each such spelling, after its name. Tokenizers break there anyway, so the
    parts have the tokens that the whole would have if the tokenizer knew no such control token.
    """
    string, special, cuts = joined(pieces), tokenizer.special, []
    for token in (token for token in tokens if token.id in special and token.text == text):
        start, end = _visible(string, token.start, token.end, False)
        within = pieces[bisect.bisect_right(ends, start) : bisect.bisect_left(ends, end) + 1]
        spelt = token.id != tokenizer.unknown or string[start:end] == special[token.id]
        if spelt and end - start > 1 and any(piece.literal and piece.text for piece in within):
            name = _NAME_END.search(string, start, end)
            cuts.append(name.end() if name else end - 1)
    if not cuts:
        return tokens
    places = [n for n, token in enumerate(tokens) if token.text == text]
    body = [
        token._replace(text=text, type=tokens[places[0]].type)
        for start, end in itertools.pairwise([0, *cuts, len(string)])
        for token in _continuing(tokenizer, string[start:end], start)
    ]
    return [*tokens[: places[0]], *body, *tokens[places[-1] + 1 :]]


def _continuing(tokenizer: Tokenizer, part: str, at: int) -> list[Token]:
    """The tokens of the part of a text from `at` on. Alone, it would be read as a new word."""
    for anchor in ("a", "0", ".", "") if at else ("",):
        tokens = tokenizer.tokenise([anchor + part], specials=False)
        if not any(token.start < len(anchor) < token.end for token in tokens):
            break
    shift = at - len(anchor)
    added = (token for token in tokens if token.start >= len(anchor))
    return [token._replace(start=token.start + shift, end=token.end + shift) for token in added]


def started(tokenizer: Tokenizer, encoded: Encoded) -> Encoded:
    """With a start token, if `bos` asks for one or there would be no token at all."""
    tokens = encoded.tokens
    if tokens and (not encoded.question.settings.bos or tokens[0][:2] == (tokenizer.start, None)):
        return encoded
    if tokenizer.start is None:
        raise RatherError(
            "This tokenizer has no start token. Leave `bos` out, and use `erase='zero'`."
        )
    encoded = replace(encoded, tokens=(Placed(tokenizer.start), *tokens))
    return encoded if tokens else encoded.warn("With no text left, the model read a start token.")


def _visible(text: str, start: int, end: int, join_spaces: bool) -> tuple[int, int]:
    """A token's span without the spaces around it, unless spaces are all that it is."""
    if start == end and start and text[start - 1].isspace():
        start -= 1  # RoBERTa trims a space token to nothing
    span = text[start:end]
    if span.strip():
        return end - len(span.lstrip()), start + len(span.rstrip())
    # A lone space token before a word is how that word begins, as in T5's " " + "elle".
    if join_spaces and span in ("", " ") and text[end : end + 1].strip():
        return end, end + 1
    return start, end


def _in_user_text(
    question: Question, pieces: Sequence[Piece], ends: Sequence[int], start: int, end: int
) -> Unit | None:
    for index in range(bisect.bisect_right(ends, start), len(pieces)):
        piece = pieces[index]
        origin = ends[index] - len(piece.text)
        if origin >= end:
            break
        if piece.segment is not None and piece.text:
            low, high = max(start, origin), min(end, ends[index])
            shift = piece.start - origin
            return Unit.of(question.segments, piece.segment, low + shift, high + shift)
    return None


def fit(
    encoded: Encoded, limit: int | None, room: int, expendable: Callable[[Encoded], list[int]]
) -> Encoded:
    """Refuse an input that leaves no `room` for the outcome; or, if asked, cut it and say so.

    `expendable` lists the user's tokens in the order in which to give them up.
    """
    size = len(encoded.tokens)
    if limit is None or size + room <= limit:
        return encoded
    length = f"The input has {size:,} tokens" + (
        f", the outcome needs {room} more," if room else ""
    )
    if not encoded.question.settings.truncate:
        raise RatherError(f"{length} and the model takes {limit:,}. {SHORTEN}")
    order, excess = expendable(encoded), size + room - limit
    if excess >= len(order):
        raise RatherError(
            f"{length} and the model takes {limit:,}: no text would be left. "
            "Shorten the template or the outcome."
        )
    dropped = set(order[:excess])

    cut: list[Unit] = []
    for (segment, gone), run in itertools.groupby(
        ((token.place, n in dropped) for n, token in enumerate(encoded.tokens) if token.place),
        key=lambda pair: (pair[0].segment, pair[1]),
    ):
        places = [place for place, _ in run]
        if gone:
            cut.append(Unit.of(encoded.question.segments, segment, places[0].start, places[-1].end))
    kept = tuple(token for n, token in enumerate(encoded.tokens) if n not in dropped)
    what = "; ".join(
        f"characters {unit.start:,} to {unit.end:,} of the "
        f"{encoded.question.segments[unit.segment].name}"
        for unit in cut
    )
    return replace(encoded, tokens=kept, cut=tuple(cut)).warn(
        f"Truncated: the model takes {limit:,} tokens, so {excess:,} of {size:,} were cut ({what})."
    )


def from_the_start(encoded: Encoded) -> list[int]:
    return [n for n, token in enumerate(encoded.tokens) if token.place]
