"""`rather evaluate`: can the explanations be trusted?"""

import typer

from rather.cli import evaluate_methods, evaluate_staining
from rather.cli.options import with_groups

app = typer.Typer(no_args_is_help=True, help="Measure how far explanations can be trusted.")
for command in (
    evaluate_methods.alignment,
    evaluate_methods.faithfulness,
    evaluate_staining.staining,
):
    app.command()(with_groups(command))
