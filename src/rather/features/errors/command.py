"""`rather errors`."""

import functools
from typing import Annotated, Any

import typer

from rather.core.settings import ERASERS
from rather.flags.data import Data, DataName
from rather.flags.jobs import OutFolder, Overwrite, Spreading, resumable
from rather.flags.options import Loading, ModelName, Output, index_or_name, option
from rather.flags.output import emit, note, warn

_method = functools.partial(option, "Method")


def errors(
    model: ModelName,
    data: DataName,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    ngrams: Annotated[int | None, _method("1 leaves bigrams out, for half the time.")] = None,
    segment: Annotated[str | None, _method("Erase only in this: text or text_pair.")] = None,
    erase: Annotated[str | None, _method(", ".join(ERASERS) + ". Default: by model.")] = None,
    budget: Annotated[
        int | None, _method("Most passes for a mistake's scores; for long texts.")
    ] = None,
    part_size: Annotated[int, typer.Option(help="Rows that are saved together.")] = 64,
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    *,
    reading: Data,
    loading: Loading,
    spreading: Spreading,
) -> None:
    """Find a classifier's mistakes on labelled data, and report why it makes them."""
    from rather.features.errors import job as analysis
    from rather.features.shared.jobs import MISTAKES, PAGE

    method: dict[str, Any] = {"ngrams": ngrams, "erase": erase, "budget": budget}
    with resumable("Finding and explaining mistakes", out):
        report = analysis.errors(
            loading.later(model),
            data,
            out,
            overwrite=overwrite,
            labels=loading.labels,
            part_size=part_size,
            note=note,
            warn=warn,
            segment=index_or_name(segment),
            **method,
            **loading.options(),
            **reading.options(),
            **spreading.options(),
        )
    emit(report, Output(json=json))
    if out is not None:
        note(f"Open {out / PAGE}. Every mistake is in {out / MISTAKES}.")
