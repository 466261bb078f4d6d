"""Documents from text files, folders, tables and cells."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from rather.core.collection import (
    PASSAGE_KEYS,
    TEXT_KEYS,
    Document,
    documents_in,
    documents_of,
    text_keys,
)
from rather.core.errors import RatherError
from rather.core.formats import expanded
from rather.core.options import DocumentOptions
from rather.core.question import MAX_CHARACTERS
from rather.tables.cells import structured
from rather.tables.files import BinaryFile, TextFile
from rather.tables.rows import listed
from rather.tables.table import SUFFIXES, Table, format_of, open_file, read_table

_MOST_ROWS = 10_000
_PROSE = {"txt", "text", "md", "mdx", "markdown", "qmd", "rst", "adoc", "org", "tex", "html", "htm"}
_NOT_TEXT = {"pdf", "doc", "docx", "odt", "rtf", "ppt", "pptx", "epub", "zip", "mp3", "mp4", "wav"}
_NOT_TEXT |= {"png", "jpg", "jpeg", "gif", "webp", "svg", "ico", "bmp", "tif", "tiff", "heic"}
_HIDDEN = (".", "~$", "Thumbs.db", "desktop.ini")
# A LangChain document as `str` gives it, with nothing escaped.
_PRINTED = re.compile(r"page_content='(.*?)'(?: metadata=(\{.*\}))?", re.DOTALL)


class Shelf(NamedTuple):
    """Documents that have been read. `warnings` name the files that were left out."""

    documents: Sequence[Document]
    warnings: tuple[str, ...] = ()


def read_documents(given: Any, **options: Unpack[DocumentOptions]) -> Shelf:
    """From a path, a table, or a list of documents and `Path`s. In a list, a `str` is a text."""
    if isinstance(given, Shelf):
        return given
    if isinstance(given, str) and not (given.startswith("hf:") or os.path.exists(expanded(given))):  # noqa: PTH110 (a text may be too long for pathlib)
        raise RatherError(
            f"`documents` must be a list or a path, and there is no file {listed([given])}. "
            "For one text, give [text]."
        )
    if isinstance(given, str | os.PathLike):
        return read_files([os.fspath(given)], **options)
    if (
        isinstance(given, Table | io.IOBase)
        or hasattr(given, "columns")
        or hasattr(given, "features")
    ):
        return Shelf(list(_Reader(**options).table(given, "")))
    if isinstance(given, list | tuple | set | Iterator):
        given = sorted(given, key=str) if isinstance(given, set) else list(given)
        if paths := [os.fspath(path) for path in given if isinstance(path, os.PathLike)]:
            if len(paths) < len(given):
                raise RatherError("The documents mix paths and texts. Give only one kind.")
            return read_files(paths, **options)
    return Shelf(documents_in(given, options.get("text_column")))


def read_files(names: Sequence[str], **options: Unpack[DocumentOptions]) -> Shelf:
    """A text file is one document, and a table has one in each row.

    Each is called by its path from the folder that holds them all.
    """
    paths = [Path(os.path.abspath(expanded(name))) for name in names]  # noqa: PTH100 (links stay)
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
    reader, skipped = _Reader(**options), []
    documents: list[Document] = []
    for name, path in zip(names, paths, strict=True):
        inside = path.is_dir()
        for file in _visible(path) if inside else [path]:
            called = file.relative_to(root).as_posix()
            read = reader.found(file, called) if inside else reader.named(name, called)
            if read is None:
                skipped.append(called)
            documents += read or []
    if not skipped:
        return Shelf(documents)
    warning = (
        f"Skipped what is no text document or table of them: {listed(skipped)}. "
        "To use one, save it as .txt or, if it is plain text, name it."
    )
    if not documents:
        raise RatherError(f"There are no documents. {warning}")
    return Shelf(documents, (warning,))


def documents_in_cell(cell: object) -> list[Document]:
    """A cell holds a list of documents, in any spelling, or one document."""
    value = _printed(structured(cell))
    if isinstance(value, list) and all(isinstance(n, int | float) for n in value) and value:
        raise RatherError("The cell holds numbers, not documents. Give their texts.")
    if value is None or value != value:
        return []
    return documents_in(value if isinstance(value, list | tuple | Mapping) else [str(value)])


def _printed(value: object) -> object:
    if isinstance(value, str) and (document := _PRINTED.fullmatch(value)):
        return {"page_content": document[1], "metadata": _tried(document[2])}
    return value


def _tried(cell: object) -> object:
    with suppress(RatherError):
        return structured(cell)
    return cell


def _visible(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not any(
            p.startswith(_HIDDEN) for p in path.relative_to(folder).parts
        ):
            yield path


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix[1:]


class _Reader:
    """`found` and `named` give None for a file that holds no documents."""

    def __init__(
        self,
        text_column: str | None = None,
        note: Callable[[str], None] | None = None,
        **reading: Any,
    ) -> None:
        self._column, self._reading = text_column, reading
        self._note = note or (lambda guess: None)

    def found(self, path: Path, called: str) -> Iterable[Document] | None:
        """A folder also holds settings, code and data, so a file must look like a document."""
        if (suffix := _suffix(path.name)) in _PROSE:
            return self.named(str(path), called)
        if suffix not in SUFFIXES:
            return None
        try:
            table = self._opened(str(path))
            usual = table.column(self._column) if self._column else text_keys(table.columns)[1]
        except RatherError as error:
            self._note(str(error))
            return None
        return self.table(table, called) if usual else None

    def named(self, name: str, called: str) -> Iterable[Document] | None:
        if name.startswith("hf:"):
            return self.table(name, "")
        file, called = open_file(name), "" if name == "-" else called
        if _suffix(name) in _NOT_TEXT:
            return None
        if format_of(file, self._reading.get("format")):
            return self.table(file, called)
        return [Document(self._text(file), file=called)]

    def table(self, data: Any, called: str) -> Iterator[Document]:
        table = self._opened(data)
        column = table.column(self._column) if self._column else None
        used: dict[str, None] = {}
        for row in table:
            place = f"{called}, line {row.line}" if called and len(table) > 1 else called
            try:
                if row.problem:
                    raise RatherError(row.problem)
                cells = _fields(row.cells)
                used |= dict.fromkeys([column] if column else text_keys(cells)[0])
                for document in documents_of(cells, column):
                    yield replace(document, source=document.source or place)
            except RatherError as error:
                raise RatherError(f"{table.name}, line {row.line}: {error}") from None
        others = [name for name in table.columns if name not in used and name.lower() != "title"]
        rest = f" Not {listed(others, 8)}: to choose, set `text_column`." if others else ""
        for guess in (*table.notes, f"The texts are from {listed(list(used))}.{rest}"):
            self._note(f"{table.name}: {guess}")

    def _opened(self, data: Any) -> Table:
        expect = ["title", "answer", *TEXT_KEYS, *PASSAGE_KEYS, *filter(None, [self._column])]
        return read_table(data, expect=expect, max_rows=_MOST_ROWS, **self._reading)

    def _text(self, file: BinaryFile) -> str:
        text = TextFile(file, self._reading.get("encoding"))
        with text.open() as stream:
            content = stream.read(MAX_CHARACTERS + 1)
        if len(content) > MAX_CHARACTERS:
            raise RatherError(f"{file.name} has over {MAX_CHARACTERS:,} characters. Split it.")
        for guess in text.notes:
            self._note(f"{file.name}: {guess}")
        return content


def _fields(cells: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: _cell(name, cell) for name, cell in cells.items()}
    if "column 2" not in fields and str(fields.get("column 1")).isdecimal():
        del fields["column 1"]  # pandas' index
    # A DataFrame that is made of LangChain's objects has a (name, value) pair in each cell.
    pairs = (pair for pair in map(_tried, cells.values()) if isinstance(pair, list))
    named = {str(pair[0]): pair[1] for pair in pairs if len(pair) == 2}
    return named if "page_content" in named else fields


def _cell(column: str, cell: object) -> object:
    """A document's text may itself be JSON, so only what holds texts or documents is unpacked."""
    value = _printed(_tried(cell))
    items = value if isinstance(value, list) else [value]
    holds = (text_keys(i)[1] if isinstance(i, dict) else isinstance(i, str | list) for i in items)
    return value if all(holds) or column in ("metadata", "meta") else cell
