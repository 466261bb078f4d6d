"""Renders a chat with its template, and finds the user's words in the result."""

from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any

import jinja2

from rather.core.errors import RatherError, first_line
from rather.models.text.encoding import Piece, joined

_MARK = "\ue000rather\ue001"
# Arguments of `apply_chat_template` that would change what it returns.
_RESERVED = ("tokenize", "add_generation_prompt", "continue_final_message", "conversation")


def render(
    tokenizer: Any,
    messages: Sequence[Mapping[str, Any]],
    contents: Sequence[Sequence[Piece]],
    options: Mapping[str, Any],
) -> tuple[list[Piece], list[int]]:
    """The prompt up to the reply, and the indices of messages that it does not show as written."""
    if not tokenizer.chat_template and "chat_template" not in options:
        raise RatherError("This model has no chat template. Give plain text, or use a chat model.")
    if messages[-1]["role"] == "assistant":
        raise RatherError(
            "The last message is the assistant's. Pass the start of a reply as the prefix."
        )
    if reserved := [name for name in options if name in _RESERVED]:
        raise RatherError(f"chat_options cannot set {reserved[0]}. Leave it out.")

    def apply(texts: Sequence[str]) -> str:
        chat = [{**message, "content": text} for message, text in zip(messages, texts, strict=True)]
        try:
            return str(
                tokenizer.apply_chat_template(
                    chat, tokenize=False, add_generation_prompt=True, **options
                )
            )
        except (jinja2.TemplateError, ValueError, TypeError) as error:
            raise RatherError(
                f"The chat template refused the messages: {first_line(error)}. Change them to suit."
            ) from error

    texts = [joined(pieces) for pieces in contents]
    prompt = apply(texts)
    found, altered = [], []
    for index, text in enumerate(texts):
        # Searching for the text could hit the template's own words. Instead, see what changes.
        marked = apply([*texts[:index], _MARK, *texts[index + 1 :]])
        start = len(commonprefix([prompt, marked]))
        end = len(prompt) - len(commonprefix([prompt[start:][::-1], marked[start:][::-1]]))
        shown, core = prompt[start:end], text.strip()
        if (form := text if text in shown else core) in shown:
            found.append((start + shown.index(form), index, text.index(form), len(form)))
            continue
        altered.append(index)
        if (form := shown.strip()) and form in text:  # such as a reply without its reasoning
            found.append((start + shown.index(form), index, text.rindex(form), len(form)))

    pieces, done = [], 0
    for at, index, skip, size in sorted(entry for entry in found if entry[3]):
        pieces += [Piece(prompt[done:at]), *_slice(contents[index], skip, skip + size)]
        done = at + size
    return [*pieces, Piece(prompt[done:])], altered


def _slice(pieces: Sequence[Piece], start: int, end: int) -> list[Piece]:
    kept, at = [], 0
    for piece in pieces:
        low, high = max(start - at, 0), max(end - at, 0)
        kept.append(Piece(piece.text[low:high], piece.segment, piece.start + low))
        at += len(piece.text)
    return kept
