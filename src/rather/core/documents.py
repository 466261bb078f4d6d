"""A question with its documents, and the prompt that any part of them makes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import regex

from rather.core import units
from rather.core.collection import documents_in, names_of
from rather.core.errors import RatherError, unknown
from rather.core.question import MAX_CHARACTERS, Input, text_of
from rather.core.units import Segment, Unit
from rather.core.wrapping import unwrapped

Template: TypeAlias = str | Sequence[Mapping[str, Any]]

CHAT_TEMPLATE = "Context:\n{documents}\n\nAnswer from the context.\nQuestion: {question}"
TEXT_TEMPLATE = "{documents}\n\nQuestion: {question}\nAnswer:"
UNITS = ("sentence", "paragraph", "document")
_FIELD = regex.compile(r"\{(documents|question)\}")


class Documents:
    """`segments` are the documents' texts, and `units` their parts."""

    def __init__(self, question: str, documents: Iterable[object], unit: str) -> None:
        if not isinstance(question, str) or not question.strip():
            raise RatherError("The question is empty. Give it as text.")
        if unit not in UNITS:
            raise unknown("unit", unit, UNITS)
        self.question, given = question, documents_in(documents)
        if (size := sum(len(document.text) for document in given)) > MAX_CHARACTERS:
            raise RatherError(
                f"The documents have {size:,} characters and the limit is {MAX_CHARACTERS:,}. "
                "Give fewer."
            )
        self._titles = [document.heading for document in given]
        self.segments = tuple(map(Segment, names_of(given), (each.text for each in given)))
        kind = "message" if unit == "document" else unit
        self.units = tuple(
            Unit.of(self.segments, n, *span)
            for n, each in enumerate(self.segments)
            for span in units.split(unwrapped(each.text), kind)
        )
        if not self.units:
            raise RatherError("There are no documents, or all are empty. Give some with text.")

    def text(self, kept: Collection[int]) -> str:
        """With only the units of these indices. A title goes when the last of its text does."""
        gone: dict[int, list[tuple[int, int]]] = {}
        present = {self.units[n].segment for n in kept}
        for n, unit in enumerate(self.units):
            if unit.segment in present and n not in kept:
                gone.setdefault(unit.segment, []).append((unit.start, unit.end))
        shown = (
            (self._titles[n], units.delete(self.segments[n].text, gone.get(n, ())).strip())
            for n in sorted(present)
        )
        return "\n\n".join(f"{title}\n{text}" if title else text for title, text in shown)

    def prompt(self, template: Template, kept: Collection[int]) -> Input:
        fields = {"documents": self.text(kept), "question": self.question}

        def filled(text: object) -> Any:
            return (
                _FIELD.sub(lambda found: fields[found[1]], text) if isinstance(text, str) else text
            )

        if isinstance(template, str):
            return str(filled(template))
        return [{**each, "content": filled(text_of(each.get("content")))} for each in template]


def checked_template(template: object) -> Template:
    texts: list[object] = [template]
    if isinstance(template, list | tuple) and all(isinstance(m, Mapping) for m in template):
        texts = [text_of(message.get("content")) for message in template]
    fields = {name for text in texts if isinstance(text, str) for name in _FIELD.findall(text)}
    if len(fields) < 2 or not isinstance(template, str | list | tuple):
        raise RatherError(
            "The `template` must be a text or chat messages, with {documents} and {question} where "
            "those go."
        )
    return template
