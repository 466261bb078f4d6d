"""Chats as data sets hold them, and preferences between two replies."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from rather.core.collection import records
from rather.core.errors import RatherError
from rather.core.question import text_of
from rather.tables.cells import structured
from rather.tables.rows import is_message

Chat: TypeAlias = list[dict[str, Any]]

_ROLES = {"human": "user", "gpt": "assistant", "ai": "assistant", "observation": "tool"}
_SPEAKERS = {"user": "Human", "assistant": "Assistant", "system": "System"}
_FIRST_TURN = re.compile(r"\s*(?:Human|User|System):")


def chat_in(cell: object) -> Chat | None:
    """A cell's messages, if it has any: with roles, in ShareGPT's form, or as a transcript."""
    value = structured(cell)
    if isinstance(value, str):
        return from_transcript(value)
    items = records(value) if isinstance(value, Mapping) else value
    if isinstance(items, list | tuple) and items and all(map(is_message, items)):
        return list(map(_message, items))
    return None


def _message(given: Mapping[str, Any]) -> dict[str, Any]:
    # Parquet gives every message the keys of all the others, which chat templates would act on.
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message:
        message["role"], message["content"] = message.pop("from", None), message.pop("value", None)
    if (role := message["role"]) == "function_call":
        calls = structured(message["content"])
        calls = calls if isinstance(calls, list) else [calls]
        calls = [{"type": "function", "function": call} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": calls}
    return message | {"role": _ROLES.get(str(role), role)}


def from_transcript(text: str) -> Chat | None:
    if not _FIRST_TURN.match(text):
        return None
    # Where turns are set off by blank lines or by lines, a reply may quote "Human:" within one.
    gap = next((gap for gap in (r"\n\n", r"\n") if re.search(f"{gap}Assistant:", text)), r"\s")
    _, *parts = re.split(f"(?:^|{gap})(Human|User|System|Assistant):", text.strip())
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [_message({"role": who.lower(), "content": said.strip()}) for who, said in turns]


def as_text(chat: Sequence[Mapping[str, Any]]) -> str:
    """For a model that takes no chats: one message is its text, and more are a transcript."""
    said = [(message["role"], text_of(message.get("content")) or "") for message in chat]
    if len(said) == 1:
        return str(said[0][1])
    return "\n\n".join(f"{_SPEAKERS.get(role, role)}: {text}" for role, text in said)


def parted(chosen: Chat, rejected: Chat) -> tuple[Chat, str, str]:
    """What two chats share, and the reply with which each ends."""
    if chosen[:-1] != rejected[:-1]:
        raise RatherError("The two chats differ before their last reply. Give them the same start.")
    if {chosen[-1]["role"], rejected[-1]["role"]} != {"assistant"}:
        raise RatherError("Each of the two chats must end with the assistant's reply.")
    return chosen[:-1], as_text(chosen[-1:]), as_text(rejected[-1:])
