"""A model behind a server that lists only its likeliest next tokens.

Such a server shows no tokenizer. So an outcome is one token, known by its text and numbered here as
it is met. One that drops out of the list is somewhere below the last entry: a bound, not a value.
"""

import functools
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from rather.core import progress
from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.core.spacing import gap_between
from rather.models.abilities import Written
from rather.models.backend import Choice, Query, Respelling
from rather.models.edits import Tokens
from rather.models.generator import Causal, without_trailing_spaces
from rather.models.readout import Values, Want
from rather.models.served.chat_apis import ChatApi, Request, Step
from rather.models.served.dialects import CONTROL, Listing
from rather.models.served.exact import WINDOW, log_rest
from rather.models.text.encoding import Encoded, Piece, Token, joined, whole
from rather.models.text.spelling import Speller

_INSTEAD = "Use llama.cpp, vLLM or SGLang, which can score any text."


class _Numbering:
    """Stands in for the tokenizer."""

    unknown: int | None = None
    start: int | None = None
    end: int | None = None
    chats = True
    special: Mapping[int, str] = {}

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._texts: list[str] = []

    def ids(self, texts: Sequence[str]) -> list[Tokens]:
        for text in texts:
            if self._numbers.setdefault(text, len(self._texts)) == len(self._texts):
                self._texts.append(text)
        return [(self._numbers[text],) for text in texts]

    def decode(self, ids: Tokens) -> str:
        return "".join(self._texts[id_] for id_ in ids)

    def tokenise(self, texts: Sequence[str], *, specials: bool = True) -> list[Token]:
        raise RatherError(f"This server shows no tokens. {_INSTEAD}")

    def render(self, messages: Sequence[Mapping[str, Any]], options: Mapping[str, Any]) -> str:
        raise RatherError(f"This server shows no chat template. {_INSTEAD}")


class _WholeSpeller(Speller):
    def ids_if_any(self, tail: str, texts: Sequence[str]) -> list[Tokens]:
        return self.tokenizer.ids(texts)


class Bounded(Causal):
    repeatable = False
    reads = frozenset(("chat", "system", "chat_options", "exact"))
    bounded = (
        f"This server gives only bounds for unlikely tokens, which cannot be averaged. {_INSTEAD}"
    )

    def __init__(self, api: ChatApi) -> None:
        self._api, self.speller = api, _WholeSpeller(_Numbering())
        self.info = ModelInfo(api.model, "causal-lm", server=api.name)
        self._is_control = functools.cache(self._reads_as_one_token)
        self._check_scoring()

    def read(self, question: Question, contents: Sequence[Sequence[Piece]], room: int) -> Encoded:
        texts, settings = list(map(joined, contents)), question.settings
        if question.messages or not self._api.continues:
            if question.prefixed:
                raise RatherError(f"This server cannot go on from a `prefix`. {_INSTEAD}")
            roles = question.messages or [{"role": "user"}]
            chat = [{**role, "content": text} for role, text in zip(roles, texts, strict=True)]
            fields = self._api.fields(settings.chat_options)
            encoded = Encoded(question, request=Request(chat, settings.chat_options), attached=True)
            encoded = self._as_text(
                encoded, json.dumps([chat, fields], ensure_ascii=False, default=str)
            )
            said = "This server takes only chats, so the text was sent as a user's message."
            return encoded if question.messages else encoded.warn(said)
        prefix = [whole(question, len(question.segments) - 1)] if question.prefixed else []
        gap = "" if settings.exact else gap_between(texts[0], joined(prefix)).text
        written, carried = without_trailing_spaces(
            [*contents[0], Piece(gap), *prefix], settings.exact
        )
        # With no text at all, the server would only load the model.
        request = Request((), {}, joined(written) or "\n")
        encoded = Encoded(question, request=request, tail=joined(written), carried=carried)
        return self._as_text(encoded, " ".join(piece.text for piece in written if piece.literal))

    def values(self, queries: Iterable[Query]) -> Iterator[Values]:
        for query, known in self._listed(queries):
            yield self._exact(query, known)

    def intervals(self, queries: Iterable[Query]) -> Iterator[tuple[Values, Values]]:
        for query, known in self._listed(queries):
            # An unlisted token is no likelier than the last listed one, or than all that is left.
            ceiling = min(min(known.values()), log_rest(known, tuple(known)))
            ends = [_ends(want, known, ceiling) for want in query.plan.wants]
            low, high = np.concatenate(ends, axis=1)
            yield low, high

    def likeliest(
        self, places: Iterable[tuple[Encoded, Tokens]], count: int
    ) -> Iterator[list[tuple[int, float]]]:
        for known in self._listings([encoded.request for encoded, _ in places]):
            named = (pair for pair in known.items() if pair[0] >= 0)
            yield sorted(named, key=lambda pair: -pair[1])[:count]

    def spare(self, encoded: Encoded) -> int:
        return 0  # nothing can be asked past the first token

    def respellings(self, encoded: Encoded, fact: Any, foils: Any) -> list[Respelling]:
        return []

    def offered(self, encoded: Encoded, word: Choice) -> Choice | None:
        return super().offered(encoded, word) if word.text else None

    def generate(self, question: Question, max_new_tokens: int) -> Written:
        encoded = self.encode(question)
        with self._api.client.reading():
            text, cut = self._api.write(encoded.request, max_new_tokens)
        return Written(text.lstrip(" ") if encoded.carried else text, cut)

    def write(self, encoded: Encoded, most: int) -> Tokens:
        return self.speller.tokenizer.ids([self._api.write(encoded.request, most).text])[0]

    def _as_text(self, encoded: Encoded, text: str) -> Encoded:
        """The server tokenises by itself, so it cannot be made to spell a control token out."""
        for spelling in dict.fromkeys(CONTROL.findall(text)):
            if is_control := self._is_control(spelling):
                raise RatherError(
                    f"This server would read {spelling!r} in the text as a control token, and "
                    f"cannot be told not to. Take it out. {_INSTEAD.replace('Use', 'Or use')}"
                )
            if is_control is None:
                encoded = encoded.warn(
                    f"This server counts no tokens, so it may read {spelling!r} as a control token."
                )
        return encoded

    def _reads_as_one_token(self, spelling: str) -> bool | None:
        """As characters, each copy is two tokens or more. None if the server does not count."""
        once, more = (self._first(self._plain(f"a{spelling * n}a")).prompt_tokens for n in (1, 5))
        return more - once <= 4 if once else None

    def _plain(self, text: str) -> Request:
        chat = [{"role": "user", "content": text}]
        return Request((), {}, text) if self._api.continues else Request(chat, {})

    def _exact(self, query: Query, known: Listing) -> Values:
        for want in query.plan.wants:
            for token in itertools.chain(want.columns.tolist(), *want.exclusions):
                if token not in known:
                    raise RatherError(
                        f"{self.speller.text((token,))!r} is not among the {len(known)} tokens "
                        "that the server lists here: it is unlikely, or more than one token.\n"
                        f"Choose one of the candidates. {_INSTEAD.replace('Use', 'Or use')}"
                    )
        return np.concatenate([_ends(want, known, 0)[0] for want in query.plan.wants])

    def _listed(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Listing]]:
        waiting = iter(queries)
        while window := list(itertools.islice(waiting, WINDOW)):
            yield from zip(window, self._listings([q.encoded.request for q in window]), strict=True)

    def _listings(self, requests: Sequence[Request]) -> list[Listing]:
        keys = [json.dumps(request, default=str) for request in requests]
        # In sorted order, each prompt shares as much as it can with the one before.
        distinct, listings = dict(sorted(zip(keys, requests, strict=True), key=lambda e: e[0])), {}
        answers = self._api.client.map(self._ask, list(distinct.values()), self._api.workers)
        for key, answer in zip(distinct, answers, strict=True):
            listings[key] = self._numbered(answer)
            progress.advance(len(keys) / len(distinct))
        return [listings[key] for key in keys]

    def _first(self, request: Request, temperature: float = 1) -> Step:
        with self._api.client.reading():
            return self._api.first(request, temperature)

    def _ask(self, request: Request, temperature: float = 1) -> list[tuple[str, float]]:
        step = self._first(request, temperature)
        if step.reasoning and request.messages:
            raise RatherError(
                "This model reasons before it answers, and the server cannot score past that. "
                f"{self._api.how_not_to_think}. {_INSTEAD.replace('Use', 'Or use')}"
            )
        return step.listed

    def _numbered(self, listed: Sequence[tuple[str, float]]) -> Listing:
        known: Listing = {}
        for text, value in listed:
            # Halves of characters can share a text. The likeliest keeps it.
            ((number,),) = self.speller.tokenizer.ids([text])
            known[number if number not in known else -1 - len(known)] = value
        return known

    def _check_scoring(self) -> None:
        request = self._plain("Name any animal.")
        warm, cool = (dict(self._ask(request, temperature)) for temperature in (1, 0.5))
        if any(
            abs(warm[text] - cool[text]) > 0.25 * abs(warm[text]) + 0.1
            for text in warm.keys() & cool
        ):
            self.warnings = (
                "This server's log-probabilities change with the temperature. They are asked for "
                "at 1, but any other sampling that it does may distort them.",
            )


def _ends(want: Want, known: Listing, ceiling: float) -> Values:
    """The lowest and the highest that the want's values can be."""
    columns = want.columns.tolist()
    low = [known.get(token, -math.inf) for token in columns]
    high = [known.get(token, ceiling) for token in columns]
    for excluded in want.exclusions:
        low.append(log_rest(dict.fromkeys(excluded, ceiling) | known, excluded))
        high.append(log_rest(known, excluded))
    return np.array([[*low, 0.0], [*high, 0.0]])
