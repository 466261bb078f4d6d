"""A model, and what has been proved of it by trial on two sample rows.

Nothing is assumed of an architecture. A shortcut is kept if it gives the plain path's numbers, an
erasure operator if the erased token no longer matters, and forward mode if it equals the gradient.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import get_args

import torch
from torch import Tensor

from rather.core.errors import RatherError, out_of_memory
from rather.models.hf.engine import kernels, limits, quantised
from rather.models.hf.engine.batches import Batch
from rather.models.hf.engine.borrowing import patch, stand_in
from rather.models.hf.engine.dual import forward_mode, with_tangent
from rather.models.hf.engine.embeddings import Nudges
from rather.models.hf.engine.passes import Passes, Shortcut
from rather.models.hf.engine.probes import UNEDITED, Edit, Row, Slot, look_up, sample_slot
from rather.models.hf.engine.trees import trees

# The token of the long sample that is erased, or exchanged for another.
_TRIED = 2
_OPERATORS = {"zero": Edit(faded=(_TRIED,)), "attention": Edit(hidden=(_TRIED,))}


class Network(Passes):
    @contextmanager
    def session(self) -> Iterator[None]:
        """Borrow the model for any number of passes."""
        with self._borrowed() as undo:
            if not self.holds and self.couples_rows:
                self.holds = dict.fromkeys(get_args(Shortcut), False)
            elif not self.holds:
                self._refuse_if_it_reads_ahead()
                self._try_shortcuts()
            if self.holds["kernels"] and self.device.type == "cpu":
                kernels.install(undo, stand_in(self.model))
            yield

    @cached_property
    def couples_rows(self) -> bool:
        """Whether a row's values depend on its batch, as where int8 is scaled to the batch's range.

        Such a model reads each row alone and with no shortcut, as it would for its user.
        """
        if not quantised.dtype(self.model):
            return False
        long = self._samples[0]
        others = [
            _exchanged(long),
            long._replace(ids=(long.ids[0], *long.ids[-2:0:-1], long.ids[-1])),
        ]
        with self._borrowed():
            first, second = (
                self._values(self.padded([sample_slot(long), sample_slot(row)]))[0]
                for row in others
            )
        return not _same(first, second)

    def kind(self, row: Row) -> tuple[int, ...]:
        return row.ids if self.couples_rows else super().kind(row)

    def hides(self, erase: str) -> bool:
        """Whether no trace is left of a token that is erased in this way."""
        return erase not in self._leaking

    @cached_property
    def has_forward_mode(self) -> bool:
        """Whether forward mode is right. A custom kernel may drop its tangent without a word."""
        long = self._samples[0]

        def agrees() -> bool:
            with forward_mode():
                moving = sample_slot(long, Edit(moving=(_TRIED,)))
                tangent = with_tangent(self._alone(moving))[1, 0]
            with torch.enable_grad():
                nudges = Nudges(1, len(long.ids))
                gradient = nudges.gradient(
                    self._values(self.padded([sample_slot(long)]), nudges)[0, 0]
                )
            terms = (gradient * nudges.directions())[0, _TRIED]
            return bool((terms.sum() - tangent).abs() <= self._precision * terms.norm())

        with self.session():
            return self.hides("zero") and _succeeds(agrees)

    @cached_property
    def scale_free(self) -> bool:
        """Whether an embedding's size is all but ignored, as when a norm comes straight after."""
        edits = [Edit(faded=(1, 2), fade=fade) for fade in (1.0, 0.5, 0.0)]
        with self.session():
            whole, half, none = (self._alone(sample_slot(self._samples[0], edit)) for edit in edits)
        return bool((whole - half).abs().max() < 0.005 * (whole - none).abs().max())

    @cached_property
    def _leaking(self) -> set[str]:
        rows = self._samples[0], _exchanged(self._samples[0])

        def difference(edit: Edit) -> Tensor:
            plain, exchanged = (self._alone(sample_slot(row, edit)) for row in rows)
            return (plain - exchanged).abs().max()

        def hides(edit: Edit) -> bool:
            leak = difference(edit)
            # What is not a number is reported by the pass that the user asked for.
            return not (leak > 0 and leak > self._precision * difference(UNEDITED))

        with self.session():
            return {
                name for name, edit in _OPERATORS.items() if not _succeeds(partial(hides, edit))
            }

    @property
    def _precision(self) -> float:
        """The share of a difference that rounding may account for."""
        return 1e-3 if self.model.dtype.itemsize >= 4 else 0.05

    def _refuse_if_it_reads_ahead(self) -> None:
        """An outcome is scored in one pass, so such a model would be shown the answer."""
        if not self.causal:
            return
        rows = self._samples[0], _exchanged(self._samples[0])
        before, at = (
            torch.sub(*(self._alone(sample_slot(row, position=position)) for row in rows))
            .abs()
            .max()
            for position in (_TRIED - 1, _TRIED)
        )
        if before > 10 * self._precision * at:
            raise RatherError(
                f"This {type(self.model).__name__} reads ahead, so it is no causal language model. "
                "If it fills in masks, load it with `task='masked-lm'`."
            )

    def _try_shortcuts(self) -> None:
        long, short = self._samples
        slots = [sample_slot(long), sample_slot(short), sample_slot(long, Edit(hidden=(1,)))]
        plain = torch.stack([self._alone(slot) for slot in slots])
        # Relative to how much the samples differ, so that any model is judged as sharply.
        spread = (plain[0] - plain[1]).abs().max()
        rounding = 4 * torch.finfo(self.model.dtype).eps * plain.abs().max()
        tolerance = self._precision * spread + rounding

        def agrees(shortcut: Shortcut, count: int) -> bool:
            def trial() -> bool:
                with ExitStack() as undo:
                    if shortcut == "kernels":
                        kernels.install(undo, stand_in(self.model))
                    if shortcut in ("tree", "tree-hiding", "cache"):
                        fast = self._by_tree(slots[:count], 3 if shortcut == "cache" else math.inf)
                    else:
                        fast = self._values(self.padded(slots[:count]))
                return fast.shape == plain[:count].shape and bool(
                    (fast - plain[:count]).abs().max() <= tolerance
                )

            self.holds = {shortcut: True}
            try:
                return _succeeds(trial)
            finally:
                self.holds = {}

        on_cpu = self.model.dtype.itemsize >= 4 and self.device.type == "cpu"
        tree = self.causal and limits.takes_any_mask(self.model) and agrees("tree", 2)
        tree = tree and _succeeds(self._branches_are_independent)
        self.holds = {
            "kernels": on_cpu and agrees("kernels", 1),
            "padding": agrees("padding", 2),
            "head": not self.to_columns and self.head is not None and agrees("head", 1),
            "trim": self._last_mlp is not None and agrees("trim", 1),
            "tree": tree,
            # OPT counts positions from the attention mask, which a tree's own positions override.
            "tree-hiding": tree and agrees("tree-hiding", 3),
            "cache": tree and agrees("cache", 2),
            "window": tree and _succeeds(lambda: self._window_is_drawn(slots[:2], tolerance)),
        }

    def _window_is_drawn(self, slots: Sequence[Slot], tolerance: Tensor) -> bool:
        """Whether a tree's masks slide as the model's do. For the samples, it is narrowed."""
        if limits.sliding_window(self.model) == sys.maxsize:
            return True
        with ExitStack() as undo:
            patch(undo, self.model.config.get_text_config(), "sliding_window", 3)
            plain = torch.stack([self._alone(slot) for slot in slots])
            return bool((self._by_tree(slots) - plain).abs().max() <= tolerance)

    def _branches_are_independent(self) -> bool:
        """Whether a branch ignores its neighbour, as a convolution or a recurrence would not.

        In half precision, rounding hides such a leak from any comparison with the plain path.
        """
        long, short = self._samples
        changed = long._replace(ids=(*long.ids[:-1], long.ids[1]))
        before, after = (
            self._by_tree([sample_slot(row), sample_slot(short)])[1] for row in (long, changed)
        )
        return _same(before, after)

    def _by_tree(self, slots: Sequence[Slot], budget: float = math.inf) -> Tensor:
        (tree,) = trees(([slot] for slot in slots), math.inf)
        values: dict[int, Tensor] = {}
        for batch in tree.batches(stand_in(self.model), self.device, budget):
            values.update(zip(map(id, batch.slots), self._values(batch), strict=True))
        return torch.stack([values[id(slot)] for slot in slots])

    def _alone(self, slot: Slot) -> Tensor:
        return self._values(self.padded([slot]))[0]

    def _values(self, batch: Batch, nudges: Nudges | None = None) -> Tensor:
        return torch.stack(look_up(self.logits(batch, nudges), batch.slots))


def _same(reference: Tensor, other: Tensor) -> bool:
    # Experts are handed other groups of tokens, which can move the last bits of a float32.
    return torch.allclose(reference, other, rtol=0, atol=1e-5 * float(reference.abs().max()))


def _exchanged(row: Row) -> Row:
    other = next(id_ for id_ in row.ids[_TRIED:] if id_ != row.ids[_TRIED])
    return row._replace(ids=(*row.ids[:_TRIED], other, *row.ids[_TRIED + 1 :]))


def _succeeds(trial: Callable[[], bool]) -> bool:
    try:
        return trial()
    except (RatherError, RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        if out_of_memory(error):
            raise  # that says nothing of the model
        return False  # how a model declines is its own affair
