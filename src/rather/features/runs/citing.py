"""The rows of a run that cites: a question, its documents, and perhaps an answer and a foil."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rather.core.documents import Documents, Template, checked_template
from rather.core.errors import RatherError
from rather.core.settings import READING, Settings, at_least
from rather.features.shared.jobs import bad_row
from rather.jobs import Item, Record
from rather.tables import Example
from rather.tables.documents import documents_in_cell

if TYPE_CHECKING:
    from rather.model import Model

MAX_NEW_TOKENS = 100


def options_of(
    asked: Mapping[str, Any], template: Template | None, max_new_tokens: int | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords of `Model.cite`, checked, and the settings that the run stores."""
    unit = asked.get("unit") or "sentence"
    Documents("Any question?", ["Any text."], unit)
    settings, used = Settings.of({**asked, "unit": None}), {*READING, "budget"}
    for name in settings.changed(asked.keys() - used):
        raise RatherError(f"`{name}` is not for citing. Leave it out, or `documents_column`.")
    own: dict[str, Any] = {"unit": unit, "template": template and checked_template(template)}
    if max_new_tokens not in (None, MAX_NEW_TOKENS):
        own["max_new_tokens"] = at_least(1, "max_new_tokens", max_new_tokens)
    return {name: asked[name] for name in asked.keys() & used} | own, vars(settings) | own


def with_documents(item: Item, example: Example, column: str) -> Item:
    if item.question is None:
        return item
    try:
        documents = documents_in_cell(example.row.cells.get(column))
    except RatherError as error:
        return Item(item.record | {"problem": str(error)})
    return Item(item.record, item.question | {"documents": documents})


def cite_each(model: "Model", rows: list[Any], options: Mapping[str, Any]) -> Iterator[Record]:
    for row in rows:
        try:
            found = model.cite(
                row["input"], row["documents"], row.get("fact"), row.get("foil"), **options
            )
        except RatherError as error:
            yield {"problem": bad_row(error)}
        else:
            yield {"citation": found.to_dict()}
