"""`rather evaluate staining`."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from rather.flags.data import Data, DataName
from rather.flags.options import Output, option
from rather.flags.output import emit, showing_progress

_stain = functools.partial(option, "Stain")
_training = functools.partial(option, "Training")


def staining(
    data: DataName,
    out: Annotated[
        Path | None, typer.Option(help="A folder to keep the models in, to train them once.")
    ] = None,
    test_data: Annotated[
        str | None, typer.Option(help="Default: rows set aside from DATA.")
    ] = None,
    test_rows: Annotated[int, typer.Option(help="The most rows to test on.")] = 300,
    stained: Annotated[
        list[str] | None, _stain("A class to stain; repeat it. Default: the three commonest.")
    ] = None,
    stains: Annotated[str | None, _stain("Its word and the others', as Indeed,Though.")] = None,
    base: Annotated[str | None, _training("The encoder. Default: all-MiniLM-L6-v2.")] = None,
    train_rows: Annotated[int, _training("The most rows to train on.")] = 2000,
    epochs: Annotated[int, _training("Passes over them.")] = 1,
    learning_rate: Annotated[float, _training("Use about 2e-5 for a large encoder.")] = 2e-4,
    bfloat16: Annotated[
        bool, _training("Faster, where the hardware has it.", "--bfloat16")
    ] = False,
    seed: Annotated[int, _training("For the rows, the masks and the training.")] = 0,
    *,
    reading: Data,
    output: Output,
) -> None:
    """Plant a word that gives a class away, fine-tune, and see whether explanations find it."""
    from rather.features.staining import staining as evaluation

    with showing_progress("Training and testing"):
        result = evaluation.evaluate_staining(
            data,
            out,
            base=base,
            test_data=test_data,
            stained=stained,
            stains=stains,
            train_rows=train_rows,
            test_rows=test_rows,
            epochs=epochs,
            learning_rate=learning_rate,
            bfloat16=bfloat16,
            seed=seed,
            **reading.options(),
        )
    emit(result, output)
