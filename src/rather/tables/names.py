"""The usual names of columns, and matching names as people type them."""

import re
import unicodedata
from collections.abc import Iterable

# Each role's names, in tiers. A later tier counts only when no earlier one is present.
USUAL = {
    "text": (
        "text sentence prompt input premise sentence1 text1 text_a question1",
        "question query review tweet utterance comment comment_text review_text "
        "document content message body anchor",
    ),
    "text_pair": ("text_pair hypothesis sentence2 text2 text_b question2",),
    "messages": ("messages conversation conversations chat",),
    "prefix": ("prefix",),
    "fact": ("fact",),
    "foil": ("foil",),
    "label": ("label gold_label true_label gold", "labels category class intent sentiment target"),
    "id": ("id", "idx", "example_id", "pair_id", "guid", "index"),
}
_JOINS = re.compile(r"(?<=[^\W_])[\s_-]+(?=[^\W_])")


def plain(name: str) -> str:
    """`name` without case, spacing or a full stop: "Gold Label" equals "gold_label"."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    return _JOINS.sub("", name.removesuffix(".") or name)


def matches(wanted: str, names: Iterable[str]) -> list[str]:
    """The names that `wanted` may mean. An exact match hides looser ones."""
    names = list(names)
    for form in (str.strip, str.casefold, plain):
        key = form(wanted)
        if found := [name for name in names if form(name) == key]:
            return found
    return []


KNOWN = frozenset(plain(name) for tiers in USUAL.values() for name in " ".join(tiers).split())
