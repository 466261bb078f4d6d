"""`rather run`."""

import shlex
from typing import Annotated

import typer

from rather.core.errors import RatherError
from rather.flags.data import Data, DataName, column
from rather.flags.jobs import OutFolder, Overwrite, Spreading, resumable
from rather.flags.options import Explaining, Loading, ModelName, Output
from rather.flags.outcomes import Rest, fact_of, foils_of
from rather.flags.output import emit, note


def run(
    model: ModelName,
    data: DataName,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    fact: Annotated[
        list[str] | None,
        typer.Option(help="For all rows. Default: the fact column, or the top choice."),
    ] = None,
    foil: Annotated[
        list[str] | None,
        typer.Option(help="For all rows. Default: the foil column, or the next best."),
    ] = None,
    rest: Rest = False,
    documents_column: Annotated[str | None, column("documents, to cite each row")] = None,
    max_new_tokens: Annotated[
        int | None, typer.Option(help="The longest answer to cite. Default: 100.")
    ] = None,
    part_size: Annotated[int, typer.Option(help="Rows that are saved together.")] = 64,
    json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    *,
    reading: Data,
    explaining: Explaining,
    loading: Loading,
    spreading: Spreading,
) -> None:
    """Explain every row of a data set. With --out, the same command resumes."""
    from rather.features import runs

    foils = foils_of(foil, rest)
    if len(foils) > 1:
        raise RatherError("A run has one foil for each row. Make a run for each --foil.")
    options = {**explaining.options(), **loading.options(), **reading.options()}
    with resumable("Explaining", out):
        results = runs.run(
            loading.later(model),
            data,
            out,
            overwrite=overwrite,
            fact=fact_of(fact),
            foil=foils[0] if foils else None,
            documents_column=documents_column,
            template=None if loading.labels else loading.prompt or None,
            max_new_tokens=max_new_tokens,
            labels=loading.labels,
            part_size=part_size,
            note=note,
            **spreading.options(),
            **options,
        )
    emit(results.summary(brief=out is not None), Output(json=json))
    if out is not None:
        note(f"For a report or a table: rather show {shlex.quote(str(out))} [--export FILE.csv]")
