"""The logs of lm-evaluation-harness and of Inspect, as they were saved. Prompts stay as logged."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import Any

from rather.core.errors import RatherError, first_line, require
from rather.core.formats import expanded, read_json
from rather.core.question import text_of
from rather.tables.cells import chat_in, structured
from rather.tables.choices import (
    CONTROL,
    GOLD,
    LETTERS,
    LoggedModel,
    Options,
    Place,
    Posed,
    Quiz,
    Written,
    finished,
    first_column,
    gold_reading,
    lettered,
    position,
    texts_of,
)
from rather.tables.objects import copied
from rather.tables.rows import RowSource, TableRow, listed
from rather.tables.table import Table, read_table

_SAMPLES = re.compile(r"samples_(.+?)(?:_(\d{4}-\d\d-\d\dT[\d.-]+\d))?\.jsonl?(?:\.gz)?")
_INSPECT = re.compile(rb'\W*"version": *\d+,\s*"status"')
_HARNESS = {"arguments", "filtered_resps", "doc_id"}
# A shorter value of a document may stand in a few-shot example by chance.
_TELLING_WORDS = 4


def saved_log(data: object) -> Quiz | None:
    """The log that a path names, if it is Inspect's or a folder."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = expanded(data)
    if os.path.isdir(path):  # noqa: PTH112
        files = sorted(file for file in path.rglob("*") if file.is_file())
    elif re.fullmatch(r"results_.+\.json", path.name) and path.is_file():
        stamp = path.stem.removeprefix("results_")
        files = sorted(path.parent.glob(f"samples_*_{stamp}.jsonl*"))
    else:
        return _inspect([path], str(data)) if _is_inspects(path) else None
    if samples := [file for file in files if _SAMPLES.fullmatch(file.name)]:
        return _harness({file: read_table(file) for file in samples}, str(data))
    if logs := list(filter(_is_inspects, files)):
        return _inspect(logs, str(data))
    raise RatherError(
        f"{data} has no log of samples. Run lm_eval with --log_samples, or name a file of rows."
    )


def logged_table(table: Table) -> Quiz | None:
    """The harness's log, if that is what these rows are."""
    return (
        _harness({Path(table.name): table}, table.name) if set(table.columns) >= _HARNESS else None
    )


def _is_inspects(path: Path) -> bool:
    if path.suffix != ".json" or not os.path.isfile(path):  # noqa: PTH113
        return path.suffix == ".eval"
    with path.open("rb") as file:
        return bool(_INSPECT.match(file.read(100)))


def _one_run(tasks: Sequence[tuple[str, Path]], models: set[Any]) -> None:
    repeated = [task for task, count in Counter(task for task, _ in tasks).items() if count > 1]
    if repeated or len(models) > 1:
        files = [str(file) for task, file in tasks if task in repeated[:1] or not repeated]
        raise RatherError(
            f"These logs are of several runs or models: {listed(files, 4)}. Name one."
        )


def _fields(input: Any, document: object, choices: Sequence[str]) -> tuple[Place, ...]:
    """From the line on which a document's own text begins, after any few-shot examples."""
    *_, text = texts = texts_of(input)
    values = {value.strip() for value in _strings(document)}.difference(choices, [""])
    long = [value for value in values if len(value.split()) >= _TELLING_WORDS or len(values) == 1]
    block = len(text.rstrip()) - len(text.rstrip().rpartition("\n\n")[2])
    start = min((text.rfind(value) for value in long if value in text), default=block)
    turn = max((mark.end() for mark in CONTROL.finditer(text, 0, start)), default=0)
    start = max(turn, text.rfind("\n", 0, start) + 1)
    # A short question stands on the line above its long options.
    above = max(turn, text.rfind("\n", 0, max(0, start - 1)) + 1)
    if any(
        len(value) > 3 and text[above:start].rstrip(" ").endswith(f"{value}\n") for value in values
    ):
        start = above
    return ((len(texts) - 1, start, len(text)),)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(part)


def _guarded(pose: Callable[[Mapping[str, Any]], Posed]) -> Callable[[TableRow], Posed]:
    def guarded(row: TableRow) -> Posed:
        try:
            return finished(pose(row.cells))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise RatherError(f"The row is not as a log has it ({error!r:.80}).") from None

    return guarded


# lm-evaluation-harness


def _harness(tables: Mapping[Path, Table], name: str) -> Quiz:
    names = {file: _SAMPLES.fullmatch(file.name) for file in tables}
    tasks = {file: parts[1] if parts else file.stem for file, parts in names.items()}
    models = {_model_of(file, parts and parts[2]) for file, parts in names.items()}
    _one_run([(task, file) for file, task in tasks.items()], {model.name for model in models})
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

    pose = _guarded(lambda cells: _harness_row(cells, readings[cells["task"]]))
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
    posed = Posed(prompt, _fields(prompt, document, choices), choices, endings, gold.pop(), **known)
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
    fields = _fields(input, cells.get("doc"), [target])
    return Posed(input, fields, verdicts=(right, None), written=written)


# Inspect


def _inspect(files: Sequence[Path], name: str) -> Quiz:
    logs = require("inspect_ai.log", "inspect")

    def opened(read: Callable[[], Any], file: Path) -> Any:
        try:
            return read()
        except Exception as error:  # its readers raise a dozen kinds
            raise RatherError(f"Inspect cannot read {file}: {first_line(error)}.") from None

    heads = {f: opened(lambda f=f: logs.read_eval_log(f, header_only=True), f) for f in files}  # type: ignore[misc]
    models = {head.eval.model for head in heads.values()}
    _one_run([(head.eval.task, file) for file, head in heads.items()], models)

    def samples() -> Iterator[Mapping[str, Any]]:
        for file, head in heads.items():
            if file.suffix == ".eval":
                waiting = logs.read_eval_log_samples(file, False, resolve_attachments=True)
            else:
                whole = opened(lambda f=file: logs.read_eval_log(f, resolve_attachments=True), file)  # type: ignore[misc]
                waiting = iter(whole.samples or ())
            while sample := opened(lambda: next(waiting, None), file):  # noqa: B023
                yield _inspect_cells(sample, head, len(heads) > 1)

    table = Table(name, copied(TableRow(n, cells) for n, cells in enumerate(samples(), 1)))
    notes = [f"A log of Inspect: {listed([head.eval.task for head in heads.values()], 6)}."]
    if any((head.eval.config.epochs or 1) > 1 for head in heads.values()):
        notes.append("Each epoch of a sample is a row, so the intervals are too narrow.")
    if any(head.status != "success" for head in heads.values()):
        notes.append("The evaluation did not finish. These are the samples that it logged.")
    model = LoggedModel(models.pop().partition("/")[2])
    return Quiz(table, _guarded(_inspect_row), tuple(notes), {}, "id", model)


def _inspect_cells(sample: Any, head: Any, several: bool) -> dict[str, Any]:
    """The last call of the solver's model. After shuffling, Inspect rewrites the messages."""
    call = None
    for event in sample.events:
        if event.event == "score" or getattr(event, "type", None) in ("scorers", "scorer"):
            break
        call = event if event.event == "model" and event.model == head.eval.model else call
    messages = call.input if call else sample.messages[:-1]
    score = next(iter((sample.scores or {}).values()), None)
    epoch = f"#{sample.epoch}" * ((head.eval.config.epochs or 1) > 1)
    plain = {"content": True, "role": True}
    return {
        "id": f"{head.eval.task}/" * several + f"{sample.id}{epoch}",
        "task": head.eval.task,
        "messages": [message.model_dump(include=plain) for message in messages],
        "tools": bool(call and call.tools),
        "input": sample.input if isinstance(sample.input, str) else sample.input[-1].text,
        "choices": sample.choices,
        "target": sample.target,
        "completion": (call or sample).output.completion,
        "score": score and {"value": score.value, "answer": score.answer},
        "metadata": sample.metadata,
    }


def _inspect_row(cells: Mapping[str, Any]) -> Posed:
    if not (score := cells["score"]):
        raise RatherError("Inspect gave the sample no score.")
    marks = {"C": True, "I": False, "N": False, 1: True, 0: False}
    if isinstance(score["value"], dict | list) or (right := marks.get(score["value"])) is None:
        raise RatherError(f"The score {score['value']!r:.40} is neither right nor wrong.")
    if cells["tools"]:
        raise RatherError("The model was given tools, which are not read from a log.")
    chat: Any = [{**m, "content": text_of(m["content"])} for m in cells["messages"]]
    targets = [cells["target"]] if isinstance(cells["target"], str) else cells["target"]
    choices, text = [choice.strip() for choice in cells["choices"] or ()], cells["completion"]
    posed = Posed(
        chat,
        _fields(chat, cells["input"], ()),
        verdicts=(right, None),
        written=Written(text, score["answer"] or "", targets[0]),
        task=cells["task"],
        cells={**(cells["metadata"] or {}), "task": cells["task"]},
    )
    prompt, letters = chat[-1]["content"], LETTERS[: len(choices)]
    shown = [prompt[slice(*option)] for _, option in lettered(prompt, letters)]
    if not shown or len(targets) > 1 or targets[0] not in [*letters]:
        return posed
    # The options may have been shuffled, so gold is found by its text.
    wanted = choices[letters.index(targets[0])]
    same = [n for n, option in enumerate(shown) if option.split("\n")[0] == wanted.split("\n")[0]]
    gold = letters.index(targets[0]) if letters.index(targets[0]) in same else same[0]
    cue = "ANSWER:" * ("ANSWER: $LETTER" in prompt)
    said = re.findall(r"(?i)ANSWER\s*:\s*([A-Z])\b", text)[-1:] if cue else [score["answer"]]
    answer = said[0] if said and score["answer"] else ""
    target = letters[gold] if answer else f"{cue} {letters[gold]}".strip()
    return posed._replace(
        endings=tuple(" " * bool(cue) + letter for letter in letters),
        gold=(gold,),
        prefix=cue,
        written=Written(text, answer, target),
    )
