"""A question as the user put it, checked but not yet read by any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from rather.core.errors import RatherError
from rather.core.outcomes import REST, Fact, Foil, checked, unicode
from rather.core.settings import Settings
from rather.core.units import Segment, Unit

Input: TypeAlias = str | tuple[str, str] | Mapping[str, Any] | Sequence[Mapping[str, Any]]
MAX_CHARACTERS = 1_000_000
# Questions are read this far ahead, to be sorted by length.
WINDOW = 256
# The name of a last segment that follows each choice, and is scored in its stead.
CONTINUATION = "continuation"
# What a choice with no text is called.
END = "the end of the text"


class Choices(NamedTuple):
    """A row's own outcomes, each exactly as it follows the prompt."""

    endings: tuple[str, ...] = ()
    # What each log-likelihood is divided by, if it is normalised.
    lengths: tuple[int, ...] = ()
    # The (segment, start, end) of the text that gets scores.
    scored: tuple[tuple[int, int, int], ...] = ()
    # The space before a continuation.
    gap: str = ""


@dataclass(frozen=True)
class Question:
    """Why `fact` rather than `foil`, given `segments`? None leaves the choice to the model."""

    segments: tuple[Segment, ...]
    settings: Settings
    fact: Fact | None = None
    foil: Foil | None = None
    # A chat's messages, whole, for the template. The first segments are their contents.
    messages: tuple[Mapping[str, Any], ...] = ()
    prefixed: bool = False
    # Whether the last two segments are the fact and the foil themselves, as a ranker reads them.
    rivals: bool = False
    # The words that the question is about, such as an answer's span.
    marks: tuple[Unit, ...] = ()
    # In a prompt that is written out whole, the (start, end) of each text that was filled in.
    quoted: tuple[tuple[int, int], ...] = ()
    choices: Choices = Choices()  # noqa: RUF009

    @classmethod
    def of(
        cls,
        input: object,
        fact: object = None,
        foil: object = None,
        prefix: object = None,
        **options: Any,
    ) -> "Question":
        settings = Settings.of(options)
        messages = _messages(input, settings)
        if messages:
            segments = [Segment(message["role"], message["content"]) for message in messages]
        elif isinstance(input, str):
            segments = [Segment("text", input)]
        elif isinstance(input, tuple) and len(input) == 2:
            segments = [Segment("text", input[0]), Segment("text_pair", input[1])]
        else:
            raise RatherError(
                "The input must be a text, a tuple of two texts, or a list of chat messages. "
                "For several inputs, use explain_many."
            )
        if prefix is not None and not isinstance(prefix, str):
            raise RatherError(f"The prefix must be text, not {type(prefix).__name__}.")
        if prefix:
            segments.append(Segment("prefix", prefix))
        _check_texts(segments, chat=bool(messages))
        return cls(
            tuple(segments),
            settings,
            None if fact is None else checked(fact, "fact"),
            None if foil is None else REST if foil is REST else checked(foil, "foil"),
            messages,
            bool(prefix),
        )

    @property
    def texts(self) -> list[str]:
        return [segment.text for segment in self.segments]

    @property
    def paired(self) -> bool:
        return not self.messages and any(segment.name == "text_pair" for segment in self.segments)

    @property
    def input(self) -> Any:
        """As `Question.of` takes it, without the prefix. With `rivals`, those follow in a tuple."""
        texts = self.texts
        given: Any = (texts[0], texts[1]) if self.paired else texts[0]
        if self.messages:
            given = [{**m, "content": text} for m, text in zip(self.messages, texts, strict=False)]
        return (given, *texts[-2:]) if self.rivals else given

    @property
    def prefix(self) -> str | None:
        return self.segments[-1].text if self.prefixed else None

    def with_prefix(self, prefix: str) -> "Question":
        segments = self.segments[: len(self.segments) - self.prefixed]
        added = (Segment("prefix", prefix),) if prefix else ()
        return replace(self, segments=segments + added, prefixed=bool(prefix))

    def with_texts(self, texts: Sequence[str]) -> "Question":
        """The same question about edited texts, which may be empty."""
        segments = (replace(old, text=new) for old, new in zip(self.segments, texts, strict=True))
        return replace(self, segments=tuple(segments))


def _messages(input: object, settings: Settings) -> tuple[Mapping[str, Any], ...]:
    messages: list[Mapping[str, Any]]
    if isinstance(input, Mapping):
        messages = [_message(input)]
    elif isinstance(input, list | tuple) and input and isinstance(input[0], Mapping):
        messages = list(map(_message, input))
    elif settings.chat or settings.system is not None or settings.chat_options:
        if not isinstance(input, str):
            raise RatherError("A chat takes one text or a list of messages.")
        messages = [{"role": "user", "content": input}]
    else:
        return ()
    if settings.system is not None:
        if messages[0]["role"] == "system":
            raise RatherError("The messages already have a system message. Leave `system` out.")
        messages.insert(0, {"role": "system", "content": settings.system})
    return tuple(messages)


def _message(message: object) -> Mapping[str, Any]:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise RatherError('Each chat message must look like {"role": "user", "content": "..."}.')
    if message.get("tool_calls") and message.get("content") is None:
        return {**message, "content": ""}
    return {**message, "content": text_of(message.get("content"))}


def text_of(content: object) -> object:
    """A message's content, with its parts joined end to end if it has parts."""
    if not isinstance(content, list | tuple):
        return content
    for part in content:
        kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        if kind != "text" or not isinstance(part.get("text"), str):
            raise RatherError(
                f"A message has a part of type {kind!r}, and only text can be explained. "
                'Give parts like {"type": "text", "text": "..."}.'
            )
    return "".join(part["text"] for part in content)


def _check_texts(segments: Sequence[Segment], chat: bool) -> None:
    for segment in segments:
        what = f"{segment.name} message" if chat and segment.name != "prefix" else segment.name
        if not isinstance(segment.text, str):
            raise RatherError(f"The {what} must be text, not {type(segment.text).__name__}.")
        if not chat and segment.name != "prefix" and not segment.text.strip():
            raise RatherError(f"The {what} is empty. Give some text to explain.")
        unicode(segment.text, what)
    if not any(segment.text.strip() for segment in segments):
        raise RatherError("The messages are empty. Give some text to explain.")
    if (size := sum(len(segment.text) for segment in segments)) > MAX_CHARACTERS:
        raise RatherError(
            f"The input has {size:,} characters and the limit is {MAX_CHARACTERS:,}. Shorten it."
        )
