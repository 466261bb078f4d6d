"""What lm-evaluation-harness writes with --log_samples."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from os.path import commonprefix
from pathlib import Path
from typing import Any

from rather.core.errors import RatherError
from rather.core.formats import read_json
from rather.tables.cells import chat_in, structured
from rather.tables.choices import GOLD, Options, first_column, gold_reading, position
from rather.tables.logs.samples import guarded, one_run, own_fields
from rather.tables.posed import (
    LoggedModel,
    Posed,
    Quiz,
    Written,
)
from rather.tables.rows import RowSource, TableRow, listed
from rather.tables.table import Table

SAMPLES = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+\d))?\.jsonl?(?:\.gz)?")


def read_harness(tables: Mapping[Path, Table], name: str) -> Quiz:
    names = {file: SAMPLES.fullmatch(file.name) for file in tables}
    tasks = {file: parts[1] if parts else file.stem for file, parts in names.items()}
    models = {_model_of(file, parts and parts[2]) for file, parts in names.items()}
    one_run([(task, file) for file, task in tasks.items()], {model.name for model in models})
    notes, filters, readings = [], {}, {}
    for file, table in tables.items():
        # A document appears once for each filter. The most lenient leaves the real mistakes.
        right = Counter[Any]()
        for row in (row for row in table if not row.problem):
            right[row.cells.get("filter")] += _verdict(row.cells) is True
        filters[file] = right.most_common(1)[0][0]
        if len(right) > 1:
            notes.append(
                f"Of the filters of {tasks[file]}, {filters[file]!r} is used: it scores best."
            )
        readings[tasks[file]] = _reading(table)

    def rows() -> Iterator[TableRow]:
        count = 0
        for file, table in tables.items():
            for row in table:
                if row.problem or row.cells.get("filter") == filters[file]:
                    count += 1
                    label = f"{tasks[file]}/" * (len(tables) > 1) + str(row.cells.get("doc_id"))
                    cells = {} if row.problem else {**row.cells, "task": tasks[file], "id": label}
                    yield TableRow(count if len(tables) > 1 else row.line, cells, row.problem)

    pose = guarded(lambda cells: _harness_row(cells, readings[cells["task"]]))
    notes.insert(0, f"A log of lm-evaluation-harness: {listed(list(tasks.values()), 6)}.")
    return Quiz(Table(name, RowSource(rows)), pose, tuple(notes), {}, "id", models.pop())


def _model_of(samples: Path, stamp: str | None) -> LoggedModel:
    files = sorted(samples.parent.glob(f"results_{stamp or '*'}.json"))
    try:
        (results,) = map(read_json, files)
        dtype = results["config"].get("model_dtype")
        return LoggedModel(results["model_name"], dtype and dtype.removeprefix("torch."))
    except (RatherError, ValueError, LookupError, TypeError):
        return LoggedModel()


def _requests(cells: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """Each context, with its continuation or its settings for generating."""
    arguments = cells["arguments"]
    if isinstance(arguments, Mapping):
        ordered = (arguments[f"gen_args_{n}"] for n in range(len(arguments)))
        arguments = [(request["arg_0"], request.get("arg_1")) for request in ordered]
    requests = [(request[0], request[1] if request[1:] else None) for request in arguments]
    # For mutual information, each is asked again with no context.
    return requests[: len(requests) // 2] if "acc_mutual_info" in cells else requests


def _verdict(cells: Mapping[str, Any], *metrics: str) -> bool | None:
    names = metrics or ("exact_match", "em", "acc")
    value = next((cells[name] for name in names if name in cells), None)
    return {"1": True, "True": True, "0": False, "False": False}.get(str(value).removesuffix(".0"))


def _reading(table: Table) -> str:
    """How a task's targets name a choice. A target may be an index or a text."""
    named = (_golds(row.cells) for row in table if not row.problem)
    try:
        return gold_reading(filter(None, named), "target")
    except RatherError:
        return ""  # each row is then read by itself


def _golds(cells: Mapping[str, Any]) -> dict[str, tuple[int, ...] | None]:
    """What each reading of a row's target gives, where that agrees with the row's accuracy."""
    try:
        requests = _requests(cells)
        logged = [float(response[0]) for response in cells["filtered_resps"][: len(requests)]]
        options = Options([continuation.strip() for _, continuation in requests])
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}
    picked, right = logged.index(max(logged)), _verdict(cells, "acc")
    target, ways = cells.get("target"), ["from-0", "text"]
    if len(set(options.texts)) == 1:  # the target is the continuation, and gold is not logged
        if right or (right is False and len(logged) == 2):
            return dict.fromkeys((*ways, "from-1", "letter"), (picked if right else 1 - picked,))
        target = cells["doc"].get(first_column(cells["doc"], GOLD))
        ways = ["from-0", "from-1", "letter"]
    golds: dict[str, tuple[int, ...] | None] = {}
    for way in ways:
        several = structured(target) if re.fullmatch(r"\[[\d, ]+\]", str(target)) else [target]
        gold = tuple(n for value in several if (n := position(value, options, way)) is not None)
        golds[way] = gold if gold and right in (None, picked in gold) else None
    return golds


def _harness_row(cells: Mapping[str, Any], reading: str) -> Posed:
    requests, document = _requests(cells), cells.get("doc") or {}
    contexts, continuations = zip(*requests, strict=True)
    known = {"task": cells["task"], "cells": {**document, "task": cells["task"]}}
    if isinstance(continuations[0], Mapping):
        return _generated(cells, *requests[0])._replace(**known)
    if len(requests) < 2:
        raise RatherError(
            "The row scores one text, so it has no choices to set against each other."
        )
    if "acc" in cells and _verdict(cells, "acc") is None:
        raise RatherError("The row's accuracy is neither 0 nor 1, so it is no plain mistake.")
    golds = _golds(cells)
    if len(gold := set(filter(None, [golds.get(reading)] if reading else golds.values()))) != 1:
        raise RatherError(f"The target {cells.get('target')!r:.60} does not tell the right choice.")
    prompt, continuation, endings = contexts[0], "", continuations
    if len(set(contexts)) > 1:
        if len(set(continuations)) > 1:
            raise RatherError("The row's choices differ in both their contexts and continuations.")
        shared = commonprefix(contexts)
        # They part between two words.
        prompt = shared[: max(shared.rfind(" "), shared.rfind("\n"), 0)].rstrip()
        endings, continuation = (
            tuple(context[len(prompt) :] for context in contexts),
            continuations[0],
        )
    # The harness counts a choice's characters without the delimiter.
    delimiter = " " if all(ending.startswith(" ") for ending in endings) else ""
    choices = tuple(ending.removeprefix(delimiter) for ending in endings)
    posed = Posed(
        prompt, own_fields(prompt, document, choices), choices, endings, gold.pop(), **known
    )
    return posed._replace(
        continuation=continuation,
        logged=tuple(float(response[0]) for response in cells["filtered_resps"][: len(endings)]),
        verdicts=(_verdict(cells, "acc"), _verdict(cells, "acc_norm")),
    )


def _generated(cells: Mapping[str, Any], context: Any, settings: Mapping[str, Any]) -> Posed:
    # For a chat API, the context is its messages as JSON.
    context = context[0] if isinstance(context, list) else context
    input = (context.startswith('[{"') and chat_in(context)) or context
    if (right := _verdict(cells)) is None:
        raise RatherError("The task does not mark the answer by whether it matches a target.")
    text, answer, target = (
        cells["resps"][0],
        cells["filtered_resps"][0],
        structured(cells["target"]),
    )
    text, answer, target = (
        str(value[0] if isinstance(value, list) else value) for value in (text, answer, target)
    )
    stops = settings.get("until") or [""]
    stop = stops if isinstance(stops, str) else stops[0]
    # A worked answer ends with its result, as in GSM8K.
    written = Written(text, answer, target.rpartition("#### ")[2], stop)
    fields = own_fields(input, cells.get("doc"), [target])
    return Posed(input, fields, verdicts=(right, None), written=written)
