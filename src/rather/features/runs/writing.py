"""The job that explains every row."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from rather.core.documents import Template
from rather.core.errors import RatherError
from rather.core.formats import PathLike
from rather.core.outcomes import Fact, Foil
from rather.core.question import Question
from rather.core.settings import split_options
from rather.features.runs import citing
from rather.features.runs.reading import KIND, Run
from rather.features.shared.jobs import ModelSource, bad_row, open_job, record_of
from rather.features.shared.options import ExplainingRows
from rather.features.shared.preferences import for_ranker
from rather.features.shared.witness import Gap, Row, decision_gaps
from rather.jobs import PART_SIZE, Item, Record
from rather.tables.examples import MAX_LABELS, Example, Examples, read_examples
from rather.tables.labels import LabelMap, Labels, map_labels
from rather.tables.objects import jsonable

if TYPE_CHECKING:
    from rather.model import Model

_SIDES = ("fact", "foil")
_NUMBER = re.compile(r"\s*[-−+]?\d+([.,]0*)?\s*")


def run(
    model: ModelSource,
    data: Any,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    fact: Fact | None = None,
    foil: Foil | None = None,
    documents_column: str | None = None,
    template: Template | None = None,
    max_new_tokens: int | None = None,
    labels: Labels | None = None,
    ray: str | None = None,
    workers: int | None = None,
    part_size: int = PART_SIZE,
    note: Callable[[str], None] = lambda message: None,
    **options: Unpack[ExplainingRows],
) -> Run:
    """Explain or cite every row of a data set, into a folder.

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        out: The folder to write, where the same call resumes. By default nothing is kept.
        overwrite: Replace the job that `out` holds, once this one has finished.
        fact: For all rows, in place of the data's column.
        foil: The same.
        documents_column: Cite each row instead, with its text as the question and its fact as the
            answer. The column holds a list of documents.
        template: The prompt for citing, as in `Model.cite`.
        max_new_tokens: The longest answer that the model may write, for citing. By default 100.
        labels: What the data's labels mean: names for 0, 1, 2…, or a dict to the model's labels.
        ray: "local", or the address of a Ray cluster, to share the work.
        workers: How many of Ray's workers to use.
        part_size: The rows in each stored part.
        note: Hears each guess that is made about the data.
        options: Any of `rather.Options`, and those in docs/data.md.
    """
    asked, reading = split_options(options)
    given = {side: value for side, value in (("fact", fact), ("foil", foil)) if value is not None}
    # A typo is refused before a model takes time to load.
    if documents_column is not None:
        (asked, settings), work = (
            citing.options_of(asked, template, max_new_tokens),
            citing.cite_each,
        )
    elif max_new_tokens not in (None, citing.MAX_NEW_TOKENS):
        raise RatherError(
            "`max_new_tokens` is for citing. Add `documents_column`, or leave it out."
        )
    elif template is not None:
        raise RatherError(
            "Here a `template` is for citing. Add `documents_column`, or leave it out."
        )
    else:
        settings, work = vars(Question.of("any text", **given, **asked).settings), _explain
    examples = read_examples(data, expect=[documents_column] if documents_column else (), **reading)
    if documents_column is not None:
        documents = settings["documents_column"] = examples.table.column(documents_column)
    notes: list[str] = []

    def tell(*messages: str) -> None:
        notes.extend(messages)
        for message in messages:
            note(message)

    def items() -> Iterator[Item]:
        for example in examples:
            item = _item(example, columns, given, mapping)
            yield (
                item
                if documents_column is None
                else citing.with_documents(item, example, documents)
            )

    with open_job(
        KIND, model, out, overwrite=overwrite, labels=labels, ray=ray, workers=workers, note=note
    ) as job:
        if job.info.task == "ranker" and not given:
            examples = for_ranker(job, examples)
        tell(*examples.notes)
        for side in sorted(given.keys() & examples.roles.keys()):
            tell(
                f"`{side}` holds for all rows, so the column {examples.roles[side]!r} is not used."
            )
        columns = [side for side in _SIDES if side in examples.roles and side not in given]
        mapping = _label_map(examples, columns, job.labels, labels)
        if mapping is not None:
            tell(f"Labels in the {' and '.join(columns)} column:\n{mapping}", *mapping.notes)
        gaps = None
        if documents_column is None:
            asked["erase"] = job.operator(settings)
            settings = settings | {"erase": asked["erase"]}
            gaps = functools.partial(_gaps, options=asked)
        job.run(
            functools.partial(work, options=asked),
            items,
            gaps=gaps,
            size=len(examples),
            input_fingerprint=examples.table.fingerprint,
            settings={
                **settings,
                **{
                    side: o if isinstance(o, str | int) else jsonable(o)
                    for side, o in given.items()
                },
                "columns": dict(examples.roles),
                "label_positions": mapping and dict(mapping.positions),
            },
            about={"data": examples.table.name, "notes": notes},
            part_size=part_size,
        )
    return Run(job.out)


def _label_map(
    examples: Examples, sides: Sequence[str], own: Sequence[str], labels: Labels | None
) -> LabelMap | None:
    """What the fact and foil columns mean, unless they simply hold the model's names."""
    if not own and labels is not None:
        raise RatherError("This model has no labels. Leave `labels` out, or add a `template`.")
    if not own or not sides:
        return None
    counts: Counter[str] = Counter()
    for cell in _cells(examples, sides):
        counts[cell] += 1
        if len(counts) > MAX_LABELS:
            raise RatherError(f"The {sides[0]} column does not hold labels. Name another.")
    if labels is None and not any(map(_NUMBER.fullmatch, counts)):
        return None
    named = (examples.table.class_names.get(examples.roles[side]) for side in sides)
    return map_labels(counts, own, labels, next(filter(None, named), ()))


def _cells(examples: Examples, sides: Sequence[str]) -> Iterator[str]:
    cells = (getattr(each, side) for each in examples if not each.problem for side in sides)
    return (cell for cell in cells if isinstance(cell, str))


def _item(
    example: Example, columns: Sequence[str], given: Mapping[str, Foil], mapping: LabelMap | None
) -> Item:
    record = record_of(example)
    if example.problem:
        return Item(record)
    question: dict[str, Any] = {"input": example.input, "prefix": example.prefix, **given}
    for side in columns:
        question[side] = cell = getattr(example, side)
        if mapping is not None and isinstance(cell, str):
            try:
                position = mapping.index(cell)
            except RatherError as error:
                return Item(record | {"problem": str(error)})
            question[side] = None if position is None else mapping.model_labels[position]
    return Item(record, question)


def _explain(model: "Model", rows: list[Any], options: Mapping[str, Any]) -> Iterator[Record]:
    from rather.methods.many import explain_each

    for answer in explain_each(model.backend, rows, options):
        if isinstance(answer, RatherError):
            yield {"problem": bad_row(answer)}
        else:
            yield {"explanation": answer.to_dict()}


def _gaps(model: "Model", rows: Sequence[Row], options: Mapping[str, Any]) -> list[Gap]:
    from rather.models.asking import decide

    decisions = decide(model.backend, [Question.of(**options, **asked) for asked, _ in rows])
    return list(decision_gaps(decisions, [record for _, record in rows]))
