"""`rather cluster`."""

import functools
from typing import Annotated

import typer

from rather.flags.corpus import CorpusName, Sampling
from rather.flags.jobs import OutFolder, Overwrite, Spreading, resumable
from rather.flags.options import Explaining, Loading, ModelName, Output, option
from rather.flags.output import emit, note

_contexts = functools.partial(option, "Contexts")


def cluster(
    model: ModelName,
    corpus: CorpusName,
    fact: Annotated[
        list[str] | None, typer.Option(help="A word or a label to explain. Repeat it for several.")
    ] = None,
    pos: Annotated[
        str | None,
        typer.Option(help="A CoNLL-U file or a spaCy pipeline: adds each tag's commonest words."),
    ] = None,
    per_pos: Annotated[int, typer.Option(help="Words for each part of speech.")] = 10,
    foils: Annotated[
        str,
        typer.Option(help="How many frequent words, or a file with a foil on each line."),
    ] = "10000",
    clusters: Annotated[
        int | None, typer.Option(help="How many. Default: the square root of the foils.")
    ] = None,
    out: OutFolder = None,
    overwrite: Overwrite = False,
    contexts: Annotated[int, _contexts("How many for each fact.")] = 500,
    min_words: Annotated[int, _contexts("The fewest words before the fact in its line.")] = 3,
    part_size: Annotated[int, typer.Option(help="Contexts that are saved together.")] = 8,
    json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    *,
    sampling: Sampling,
    explaining: Explaining,
    loading: Loading,
    spreading: Spreading,
) -> None:
    """Group the foils that a model rejects for the same reason."""
    from rather.features.clusters import job as analysis
    from rather.features.shared.jobs import PAGE

    options = {**sampling.options(), **explaining.options(), **loading.options()}
    with resumable("Explaining", out):
        report = analysis.cluster(
            loading.later(model),
            corpus,
            out,
            overwrite=overwrite,
            fact=fact or [],
            pos=pos,
            per_pos=per_pos,
            foils=int(foils) if foils.removeprefix("-").isdecimal() else foils,
            contexts=contexts,
            min_words=min_words,
            clusters=clusters,
            labels=loading.labels,
            part_size=part_size,
            note=note,
            **options,
            **spreading.options(),
        )
    emit(report, Output(json=json))
    if out is not None:
        note(f"Open {out / PAGE} for every cluster, the map and the examples.")
