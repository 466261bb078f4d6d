"""Keeps the advice that other libraries log from burying rather's own warnings and errors."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_LIBRARIES = ("transformers", "huggingface_hub", "sentence_transformers")


@contextmanager
def quiet() -> Iterator[None]:
    with ExitStack() as undo:
        for logger in map(logging.getLogger, _LIBRARIES):
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        yield
