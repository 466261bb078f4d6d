"""Keeps keys out of whatever a server says, however it spells them."""

import html
import re
from collections.abc import Iterable
from urllib.parse import unquote

# Anything shorter is no secret, and would hide ordinary words.
_SHORTEST = 4
# A server may quote only a part of a key. So many characters in a row give it away.
_TELLING = 10


def without(secrets: Iterable[str], text: str) -> str:
    """`text` on one line, with "…" for each word that holds a secret or a part of one."""
    # A server may read a plus as a space, which makes two words of a key.
    parts = {_bare(part) for secret in secrets for part in (secret, *re.split(r"[\s+]", secret))}
    telling = {
        part[at : at + _TELLING]
        for part in parts
        if len(part) >= _SHORTEST
        for at in range(max(len(part) - _TELLING, 0) + 1)
    }
    words = ((word, _bare(word)) for word in text.split())
    return " ".join("…" if any(run in bare for run in telling) else word for word, bare in words)


def _bare(word: str) -> str:
    """Its letters and digits, once every layer of URL, HTML and JSON escapes is undone."""
    while (plain := _unescaped(word)) != word:
        word = plain
    return "".join(filter(str.isalnum, word.casefold()))


def _unescaped(word: str) -> str:
    escape = r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2}))"
    return html.unescape(unquote(re.sub(escape, lambda m: chr(int(m[1] or m[2], 16)), word)))
