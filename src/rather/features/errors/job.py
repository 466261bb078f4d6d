"""Why a classifier gets a data set's rows wrong (Jacovi et al. 2021, sections 4.2 and 5.4)."""

import functools
import random
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np

from rather.core.errors import RatherError
from rather.core.formats import PathLike
from rather.core.settings import Settings, split_options
from rather.features.errors.records import About, items
from rather.features.errors.report import summarise
from rather.features.errors.result import ErrorReport
from rather.features.errors.spreadsheet import write_mistakes
from rather.features.shared.jobs import MISTAKES, PAGE, Job, ModelSource, open_job
from rather.features.shared.options import ExplainingRows
from rather.features.shared.preferences import for_ranker
from rather.jobs import PART_SIZE, Folder
from rather.tables import Examples, LabelMap, read_examples
from rather.tables.labels import Labels

KIND = "errors"
# The early look at the labels' order predicts this many rows, or this many for each label.
_SAMPLE, _SAMPLE_PER_LABEL = 100, 8
_SHORT_MAPPING = 12
# A ranker's labels. The first is always gold.
RIVALS = ("the right text", "the wrong text")


def errors(
    model: ModelSource,
    data: Any,
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
    labels: Labels | None = None,
    ray: str | None = None,
    workers: int | None = None,
    part_size: int = PART_SIZE,
    note: Callable[[str], None] = lambda message: None,
    warn: Callable[[str], None] = functools.partial(warnings.warn, stacklevel=3),  # noqa: B008
    **options: Unpack[ExplainingRows],
) -> ErrorReport:
    """Predict every labelled row, and explain each mistake as predicted rather than gold.

    For a ranker, each row has a query, a right text and a wrong one.
    `out` gets report.html, mistakes.csv and every explanation.

    Args:
        model: A model, its name or folder, or a function that loads it.
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        out: The folder to write, where the same call resumes. By default nothing is kept.
        overwrite: Replace the job that `out` holds, once this one has finished.
        labels: What the data's labels mean: names for 0, 1, 2…, or a dict to the model's labels.
        ray: "local", or the address of a Ray cluster, to share the work.
        workers: How many of Ray's workers to use.
        part_size: The rows in each stored part.
        note: Hears each guess that is made about the data.
        warn: Hears early if the labels look out of order.
        options: `ngrams`, `segment`, `erase`, `budget`, `truncate`, and those in docs/data.md.
    """
    asked, reading = split_options(options)
    settings = _settings(asked)
    examples = read_examples(data, **reading)
    with open_job(
        KIND, model, out, overwrite=overwrite, labels=labels, ray=ray, workers=workers, note=note
    ) as job:
        settings["erase"] = job.operator(settings)
        if ranking := job.info.task == "ranker":
            examples = for_ranker(job, examples)
            mapping = LabelMap(RIVALS, RIVALS, {}, {}, 0, ())
        for guess in examples.notes:
            note(guess)
        if not ranking:
            mapping = _mapping(job, examples, labels)
            for guess in (*mapping.notes, _told(mapping)):
                note(guess)
            if warning := _first_look(job, examples, mapping, settings):
                warn(warning)
        folder = _run(job, examples, mapping, settings, part_size)
        report = summarise(folder)
        if out is not None:
            report.save(folder.path / PAGE)
            write_mistakes(folder, report, folder.path / MISTAKES)
    return report


def read_errors(path: PathLike, *, partial: bool = False) -> ErrorReport:
    """The report of the folder that `errors` wrote. With `partial`, of the rows done so far."""
    return summarise(Folder(path, KIND), partial=partial)


def _settings(asked: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting, checked. Bigrams are the default, but a budget chooses its own spans."""
    given = {name: value for name, value in asked.items() if value is not None}
    settings = Settings.of({"ngrams": 1 if "budget" in given else 2, **given})
    for name in ("method", "score", "contrastive", "unit"):
        if getattr(settings, name) != getattr(Settings, name):
            raise RatherError(
                f"errors always erases words and scores the margin. Leave `{name}` out, or use run."
            )
    return dict(vars(settings))


def _mapping(job: Job, examples: Examples, labels: Labels | None) -> LabelMap:
    if not job.labels:
        raise RatherError(
            f"errors needs a classifier or a ranker, and this is a {job.info.task} model. "
            "Make it a classifier with `template` and `labels` (in Python, as_classifier)."
        )
    if job.info.task == "multi-label":
        raise RatherError(
            "A multi-label model decides each label apart, so it has no one prediction to set "
            "against a gold label. Use `rather run` with `fact` or a fact column."
        )
    mapping = examples.map_labels(job.labels, labels)
    if not mapping.positions:
        raise RatherError(
            f"No row of {examples.table.name} has a label, so none can be wrong. "
            "Name another column with `label_column`, or explain every row with `rather run`."
        )
    return mapping


def _told(mapping: LabelMap) -> str:
    """The mapping, unless it is long and says nothing."""
    same = all(value == mapping.names[at] for value, at in mapping.positions.items())
    if same and len(mapping.positions) > _SHORT_MAPPING:
        return f"Each of the file's {len(mapping.positions):,} labels is the model's of that name."
    return f"Labels, from the file's to the model's:\n{mapping}"


def _first_look(
    job: Job, examples: Examples, mapping: LabelMap, settings: Mapping[str, Any]
) -> str | None:
    """Try a sample, before any time goes on false mistakes. Warns of labels out of order."""
    # Late, so that reading a report never waits for torch.
    from rather.features.errors.rows import check_options, predict

    size, labelled = len(mapping.names), sum(mapping.counts[value] for value in mapping.positions)
    # At random, since files are often sorted by label.
    wanted = min(labelled, max(_SAMPLE, _SAMPLE_PER_LABEL * size))
    chosen = set(random.Random(0).sample(range(labelled), wanted))
    usable = filter(None, (item.question for item in items(examples, mapping)))
    sample = [row for n, row in enumerate(usable) if n in chosen]

    job.ask(functools.partial(check_options, rows=sample, options=settings))
    tops = job.ask(functools.partial(predict, rows=sample, options=settings))
    confusion = np.zeros((size, size), np.int64)
    for row, top in zip(sample, tops, strict=True):
        if isinstance(top, int):
            confusion[row["gold"], top] += 1
    if (warning := mapping.order_warning(confusion)) is None:
        return None
    return (
        f"{warning}\nThat is on a sample of {confusion.sum():,} rows. The run goes on; to change "
        "the labels, stop it, and repeat it with `overwrite=True`."
    )


def _run(
    job: Job, examples: Examples, mapping: LabelMap, settings: Mapping[str, Any], part_size: int
) -> Folder:
    from rather.features.errors.rows import gaps, judge

    roles = examples.roles
    texts = {role: roles[role] for role in ("text", "text_pair") if role in roles}
    if ranking := job.info.task == "ranker":
        texts |= {
            "fact": roles["foil"],
            "foil": roles["fact"],
        }  # a mistake's fact is the wrong text
    notes = (*examples.notes, *mapping.notes)
    about = About(examples.table.name, notes, texts, mapping, Settings(**settings))
    return job.run(
        functools.partial(judge, names=mapping.names, options=settings),
        lambda: items(examples, mapping, ranking),
        gaps=functools.partial(gaps, options=settings),
        size=len(examples),
        input_fingerprint=examples.table.fingerprint,
        settings={
            **settings,
            "columns": dict(roles),
            "label mapping": {value: mapping.names[at] for value, at in mapping.positions.items()},
        },
        about=asdict(about),
        part_size=part_size,
    )
