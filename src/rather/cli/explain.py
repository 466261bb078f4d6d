"""`rather explain`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from rather import render
from rather.cli.ranking import about_documents
from rather.core import units
from rather.core.errors import RatherError
from rather.core.explanation import Explanation, stack
from rather.core.outcomes import Foil
from rather.core.question import MAX_CHARACTERS, Question
from rather.flags.data import Reading, column
from rather.flags.messages import chat_of
from rather.flags.options import Explaining, Loading, ModelName, Output
from rather.flags.outcomes import Prefix, Rest, TextPair, fact_of, foils_of
from rather.flags.output import console, emit, note, quote, showing_progress, warn_unused
from rather.tables.documents import read_files

if TYPE_CHECKING:
    from rather.model import Model

# Up to this many words, the flip is searched for unasked.
SHORT_INPUT = 40
MAX_NEW_TOKENS = 40


def explain(
    model: ModelName,
    text: Annotated[str | None, typer.Argument(help="The input; - reads standard input.")] = None,
    text_pair: TextPair = None,
    fact: Annotated[
        list[str] | None,
        typer.Option(help="What to explain. Default: the top choice. Repeat for a group."),
    ] = None,
    foil: Annotated[
        list[str] | None,
        typer.Option(help="The alternative. Default: the next best. Repeat to compare several."),
    ] = None,
    rest: Rest = False,
    plain: Annotated[bool, typer.Option("--plain", help="Add the plain explanation.")] = False,
    prefix: Prefix = None,
    messages: Annotated[Path | None, typer.Option(help="A JSON file of chat messages.")] = None,
    documents: Annotated[
        list[str] | None,
        typer.Option(help="For a ranker: a folder, table or file to rank. --fact names one."),
    ] = None,
    text_column: Annotated[str | None, column("the documents' texts")] = None,
    span: Annotated[list[str] | None, typer.Option(help="A phrase to score as a unit.")] = None,
    generate: Annotated[
        bool, typer.Option("--generate", help="Print the model's answer, with numbered words.")
    ] = False,
    word: Annotated[
        str | None, typer.Option(help="Explain this word of the answer: its text or number.")
    ] = None,
    max_new_tokens: Annotated[int, typer.Option(help="The longest answer.")] = MAX_NEW_TOKENS,
    flip: Annotated[
        bool | None, typer.Option(help="Find words whose erasure flips it. Default: if short.")
    ] = None,
    *,
    files: Reading,
    explaining: Explaining,
    loading: Loading,
    output: Output,
) -> None:
    """Explain one decision: why the fact, rather than the foil?"""
    options: dict[str, Any] = explaining.options()
    if span:
        warn_unused(options.keys() & {"unit"}, "with --span")
        options["unit"] = span
    reading = loading.options()
    if (text is None) == (messages is None):
        raise RatherError("Give either a TEXT or --messages FILE.")
    input = _texts(text, text_pair) if messages is None else chat_of(messages, reading)
    named = fact_of(fact)
    foils: list[Foil | None] = [*foils_of(foil, rest)] or [None]
    # Bad input is refused before a model takes time to load.
    questions = [Question.of(input, named, each, prefix, **options, **reading) for each in foils]
    if named is not None and (generate or word is not None):
        raise RatherError("With --generate or --word, the answer gives the fact. Leave --fact out.")
    if generate and word is None:
        if output.html or output.plot:
            raise RatherError("An answer alone has no page or figure. Add --word to explain one.")
        asked = {"foil": foil, "rest": rest, "plain": plain, "flip": flip, "span": span}
        warn_unused([*explaining.given(), *filter(asked.get, asked)], "without --word")
    elif word is None and max_new_tokens != MAX_NEW_TOKENS:
        warn_unused(["max_new_tokens"], "without --generate or --word")
    if plain and not explaining.contrastive:
        warn_unused(["plain"], "with --no-contrastive")
    opening = {**files.given(), "text_column": text_column, "note": note}
    shelf = read_files(documents, **opening) if documents else None
    loaded, ranking = loading.load(model), None
    if loaded.info.task == "ranker" or shelf:
        ranking, questions = about_documents(loaded, questions, shelf, opening)
    else:
        warn_unused([*files.given(), *["text_column"] * bool(text_column)], "without --documents")

    if generate or word is not None:
        with showing_progress("Generating"):
            answer = loaded.generate(input, max_new_tokens, prefix=prefix, **reading)
        if word is None:
            _print_answer(answer, output)
            return
        quote(answer.strip(), "Answer: ")
        which = int(word) if word.isdecimal() else word
        about_word = loaded._generator("--word").about_word
        questions = [about_word(question, answer, which) for question in questions]

    with showing_progress("Explaining"):
        results = _answer(loaded, questions, plain, flip)
    results = list(map(ranking.named, results)) if ranking else results
    emit(results[0] if len(results) == 1 else stack(results), output)


def _answer(
    model: "Model", questions: list[Question], plain: bool, flip: bool | None
) -> list[Explanation]:
    first = questions[0]
    settings = first.settings
    if flip is None:
        flip = settings.contrastive and _words(first) <= SHORT_INPUT

    results = []
    for question in questions:
        result = model._explain(question)
        results.append(replace(result, flip=model._flip(question)) if flip else result)
    if plain and settings.contrastive:
        results.append(
            model._explain(replace(first, settings=replace(settings, contrastive=False)))
        )
    return results


def _words(question: Question) -> int:
    chosen = units.select(question.segments, question.settings.segment)
    return sum(len(units.split(question.segments[n].text, "word")) for n in chosen)


def _texts(text: str | None, text_pair: str | None) -> Any:
    if text == "-":
        # Four bytes a character at most, so anything cut here is refused as too long.
        data = sys.stdin.buffer.read(4 * MAX_CHARACTERS + 8)
        text = data.decode(json.detect_encoding(data), errors="surrogateescape")
        # The line break that ends a file is not part of its text.
        text = text.replace("\r\n", "\n").removesuffix("\n")
    return text if text_pair is None else (text, text_pair)


def _print_answer(answer: str, output: Output) -> None:
    words = units.split(answer, "word")
    if output.json:
        print(json.dumps({"answer": answer, "words": [answer[start:end] for start, end in words]}))
        return
    numbered, done = Text(), 0
    for index, (_, end) in enumerate(words):
        numbered.append(render.printable(answer[done:end])).append(f"[{index}]", "dim")
        done = end
    console().print(numbered)
    note("Ask about a word with --word NUMBER or --word TEXT, and --foil for its alternative.")
