"""A study's size and options, checked before any model is loaded."""

from typing import get_args

from rather.core.errors import RatherError, unknown
from rather.core.formats import PathLike
from rather.core.outputs import check_outputs
from rather.core.settings import at_least
from rather.features.study import store
from rather.features.study.result import Display

TRIALS, MOST_TRIALS = 40, 500
PARTICIPANTS, MOST_PARTICIPANTS = 10, 1000


def check_plan(out: PathLike, trials: int, participants: int, display: str, seed: int) -> None:
    for name, count, most in (
        ("trials", trials, MOST_TRIALS),
        ("participants", participants, MOST_PARTICIPANTS),
    ):
        if at_least(1, name, count) > most:
            raise RatherError(f"`{name}` can be at most {most:,}.")
    at_least(0, "seed", seed)
    if display not in get_args(Display):
        raise unknown("display", display, get_args(Display))
    check_outputs(out=out)
    store.check_replaceable(out)
