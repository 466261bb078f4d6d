"""A ranker's order of many documents, and the two of them that a question is about."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

from rather.core.collection import is_file_name, names_of
from rather.core.errors import RatherError, unknown
from rather.core.explanation import Explanation
from rather.core.outcomes import REST, checked
from rather.core.question import Question
from rather.models.asking import warnings_of
from rather.models.backend import Backend
from rather.models.ranking import Ranker
from rather.tables.documents import read_documents


class Ranked(NamedTuple):
    """`text` is what the ranker read: a document's title, if it has one, and its text."""

    name: str
    score: float
    text: str


class Ranking:
    """`documents` are best first. With none given, a side is a text or a path."""

    def __init__(
        self, backend: Backend, query: Question, documents: Any, files: Mapping[str, Any]
    ) -> None:
        if not isinstance(backend, Ranker):
            raise RatherError(
                f"Only a ranker ranks `documents`, and this is a {backend.info.task} model. "
                "Load it with `task='ranker'`, or use cite."
            )
        self._ranker, self._query, self._files = backend, query, files
        self._names: dict[str, str] = {}
        self.warnings: list[str] = []
        self.documents = [] if documents is None else self._ranked(documents)

    def question(self, fact: Any, foil: Any) -> Question:
        """The query with two texts. A side that is left open is the best other document."""
        sides = [None if side is None else self._text(side) for side in (fact, foil)]
        for n in (n for n, side in enumerate(sides) if side is None and self.documents):
            taken = [side.split() for side in sides if isinstance(side, str)]
            if not (rest := [d for d in self.documents if d.text.split() not in taken]):
                raise RatherError("There is no other document to compare with. Give two or more.")
            sides[n] = self._chosen(rest[0])
        fact, foil = (
            side if side in (None, REST) else checked(side, role)
            for side, role in zip(sides, ("fact", "foil"), strict=True)
        )
        return replace(self._query, fact=fact, foil=foil)

    def named(self, explained: Explanation) -> Explanation:
        """`result`, with each side that is a document called by its name."""
        sides: dict[str, Any] = {
            side: self._names.get(text := getattr(explained, side), text)
            for side in ("fact", "foil")
        }
        flip = explained.flip and replace(explained.flip, **sides)
        warnings = tuple(dict.fromkeys([*self.warnings, *explained.warnings]))
        return replace(explained, flip=flip, warnings=warnings, **sides)

    def _ranked(self, given: Any) -> list[Ranked]:
        documents, skipped = read_documents(given, **self._files)
        texts = {
            name: f"{document.title}\n{document.text}".strip()
            for name, document in zip(names_of(documents), documents, strict=True)
            if document.text.strip()
        }
        if not texts:
            raise RatherError("There are no documents, or all are empty. Give some with text.")
        inputs = []
        for name, text in texts.items():
            try:
                inputs.append(self._ranker.alone(self._query, text))
            except RatherError as error:
                raise type(error)(f"With {name!r}: {error}") from None
        self.warnings += [*skipped, *warnings_of(self._ranker, inputs)]
        scores = self._ranker.score_each(inputs).tolist()
        return sorted(map(Ranked, texts, scores, texts.values()), key=lambda ranked: -ranked.score)

    def _text(self, side: object) -> object:
        if self.documents and isinstance(side, str | os.PathLike):
            return self._chosen(self._find(os.fspath(side)))
        if isinstance(side, os.PathLike):
            return self._chosen(self._ranked(side)[0])
        if is_file_name(side):
            raise RatherError(
                f"{side!r} is the name of a file. Give its text or, in Python, its pathlib.Path; "
                "or name the folder that holds it with `documents`."
            )
        return side

    def _find(self, wanted: str) -> Ranked:
        """By its name, its text, or a longer path that ends with its name."""
        path = PurePath(wanted).as_posix()
        fitting = [d for d in self.documents if wanted in (d.name, d.text)]
        fitting = fitting or [d for d in self.documents if f"/{path}".endswith(f"/{d.name}")]
        if not fitting:
            raise unknown("document", wanted, [document.name for document in self.documents])
        return max(fitting, key=lambda document: len(document.name))

    def _chosen(self, document: Ranked) -> str:
        self._names[document.text] = document.name
        return document.text
