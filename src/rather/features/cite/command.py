"""`rather cite`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rather.core.documents import Documents, checked_template
from rather.core.errors import RatherError
from rather.flags.data import Reading, column
from rather.flags.messages import chat_of
from rather.flags.options import Loading, ModelName, Output
from rather.flags.output import emit, note, showing_progress
from rather.tables.documents import read_files


def cite(
    model: ModelName,
    question: Annotated[str, typer.Argument(help="What the model is asked.")],
    documents: Annotated[list[str], typer.Argument(help="Text files, a folder or a table.")],
    answer: Annotated[str | None, typer.Option(help="Default: the model writes one.")] = None,
    foil: Annotated[str | None, typer.Option(help="Another answer to compare it with.")] = None,
    unit: Annotated[str, typer.Option(help="sentence, paragraph or document.")] = "sentence",
    budget: Annotated[int | None, typer.Option(help="The most prompts to run.")] = None,
    messages: Annotated[
        Path | None, typer.Option(help="Your chat as JSON, with {documents} and {question}.")
    ] = None,
    max_new_tokens: Annotated[int, typer.Option(help="The longest answer.")] = 100,
    text_column: Annotated[str | None, column("the documents' texts")] = None,
    *,
    reading: Reading,
    loading: Loading,
    output: Output,
) -> None:
    """Find which parts of some documents gave an answer."""
    options: dict[str, Any] = loading.options()
    if messages and loading.template:
        raise RatherError("Give the prompt with --template or with --messages, not both.")
    if template := chat_of(messages, options) if messages else loading.prompt:
        options["template"] = checked_template(template)
    found = read_files(documents, text_column=text_column, note=note, **reading.given())
    # Bad input is refused before a model takes time to load.
    Documents(question, found.documents, unit)
    options |= {"unit": unit, "budget": budget, "max_new_tokens": max_new_tokens}
    loaded = loading.load(model)
    with showing_progress("Citing"):
        result = loaded.cite(question, found, answer, foil, **options)
    emit(result, output)
