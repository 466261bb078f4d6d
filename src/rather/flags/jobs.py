"""Options of the commands that carry out a long job."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from rather.flags.options import Group, option
from rather.flags.output import note, showing_progress

OutFolder = Annotated[
    Path | None,
    typer.Option(help="A folder for the results, where the same command resumes. Default: none."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the job in --out, once this one has finished.")
]

_ray = functools.partial(option, "Past one machine")


@dataclass(frozen=True)
class Spreading(Group):
    """Where a job runs."""

    ray: Annotated[
        str | None, _ray("A Ray cluster's address, or local to start one.", metavar="ADDRESS")
    ] = None
    workers: Annotated[int | None, _ray("Copies of the model. Default: one for each GPU.")] = None


@contextmanager
def resumable(title: str, out: Path | None) -> Iterator[None]:
    """A progress bar for a job, and a word on how to go on after Ctrl-C."""
    if out is None:
        note("Nothing will be kept. To keep the results and be able to resume, give `out`.")
    try:
        with showing_progress(title):
            yield
    except KeyboardInterrupt:
        note(
            "Stopped. Finished rows are kept, and the same command resumes." if out else "Stopped."
        )
        raise typer.Exit(130) from None
