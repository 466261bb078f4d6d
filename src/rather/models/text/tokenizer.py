"""What is needed of a tokenizer, whether it is in this process or behind a server."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from rather.core.edits import Tokens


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
