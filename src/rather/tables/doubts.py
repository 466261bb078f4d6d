"""Signs that a table was read as written, and yet the wrong text would be scored."""

import re
from collections.abc import Container, Iterator, Mapping
from itertools import islice

from rather.tables.header import SAMPLE
from rather.tables.names import plain
from rather.tables.rows import listed
from rather.tables.table import Table

# Columns that are usually part of the prompt, but have no role here.
_PROMPT_PARTS = {"system", "systemprompt", "instruction", "context", "passage", "tools"}
# What most texts look like when they are something else, and what to do about it.
_NOT_TEXTS = {
    r'\{\s*".*\}': "JSON objects, and are scored as written. To score one field, give it a column.",
    r"__label__\S+\s.*": "fastText rows, and are scored with their labels. Move those to a column.",
    r"\S+\.(?:csv|tsv|jsonl?|parquet|xlsx|txt)(?:\.gz)?": (
        "file names, and the names are what is scored. Give one file, or the texts themselves."
    ),
}


def doubts(table: Table, roles: Mapping[str, str], unpacked: Container[str]) -> Iterator[str]:
    unused = [column for column in table.columns if column not in roles.values()]
    if parts := [column for column in unused if plain(column) in _PROMPT_PARTS]:
        yield f"The model is not given {listed(parts)}. If it should be, put it in the input."
    if "text" not in roles or roles["text"] in unpacked:
        return
    if "role" in unused and roles["text"] == "content":
        yield "Each message is scored alone, as plain text. For one chat, put them in one list."
    cells = (row.cells.get(roles["text"]) for row in islice(table, SAMPLE))
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    for pattern, what in _NOT_TEXTS.items():
        if sum(bool(re.fullmatch(pattern, text[:2000], re.S)) for text in texts) > len(texts) / 2:
            yield f"The texts look like {what}"
            return
