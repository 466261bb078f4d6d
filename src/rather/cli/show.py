"""`rather show`."""

from pathlib import Path
from typing import Annotated

import typer

from rather.cli.options import Output
from rather.cli.output import emit
from rather.core.formats import read


def show(
    path: Annotated[Path, typer.Argument(help="A file from --json or save().")],
    *,
    output: Output,
) -> None:
    """Show a saved result again. No model is loaded."""
    emit(read(path), output)
