"""The command line. It parses, calls the library and prints. Only a model brings in torch."""

import io
import os
import sys

import typer

from rather import __version__
from rather.cli import (
    cluster,
    compare,
    concept,
    confusable,
    errors,
    evaluate,
    explain,
    rank_foils,
    run,
    serve,
    show,
    study,
)
from rather.cli.options import with_groups
from rather.cli.output import fail
from rather.core.errors import RatherError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    explain.explain,
    run.run,
    errors.errors,
    rank_foils.rank_foils,
    concept.concept,
    compare.compare,
    cluster.cluster,
    confusable.confusable,
    serve.serve,
    show.show,
):
    app.command()(with_groups(command))
app.add_typer(evaluate.app, name="evaluate")
app.add_typer(study.app, name="study")


@app.callback(invoke_without_command=True)
def rather(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Why this, rather than that? Contrastive explanations for text models."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows would otherwise get a code page that lacks most of Unicode.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    try:
        app(arguments, prog_name="rather")
    except RatherError as error:
        fail(error)
