"""Gradients with respect to the input's word embeddings, by backward passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn.functional import linear

from rather.core import progress
from rather.models.hf.engine import kernels, limits
from rather.models.hf.engine.batches import SLOT_COST, by_length
from rather.models.hf.engine.dual import forward_mode
from rather.models.hf.engine.embeddings import Nudges
from rather.models.hf.engine.forward import (
    Values,
    finite,
    longest_row,
    windows,
    within_memory,
)
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Probe, Slot, look_up

# From gradients [output, token, d] and embedding − baseline [token, d], to scores [output, token].
Reduce: TypeAlias = Callable[[Tensor, Tensor], Tensor]


class Goal(NamedTuple):
    """Differentiate the `size` outputs that `outputs` computes from the probe's values."""

    probe: Probe
    outputs: Callable[[Tensor], Tensor]
    size: int
    tokens: int


class Gradients(NamedTuple):
    values: Values
    scores: Values


def gradients(network: Network, goals: Iterable[Goal], reduce: Reduce) -> Iterator[Gradients]:
    """Each goal's values, and its reduced gradients [output, token]."""
    for window in windows(network, goals, lambda goal: goal.probe.cost):
        longest = longest_row(goal.probe for goal in window)
        yield from within_memory(network, longest, partial(_run, network, window, reduce))


class _Graph:
    """A forward pass of several goals, kept for any number of backward passes."""

    def __init__(self, network: Network, goals: Sequence[Goal]) -> None:
        self.nudges = Nudges(len(goals), max(goal.tokens for goal in goals))
        self.hidden: list[Tensor] = []
        slots = [slot for owner, goal in enumerate(goals) for slot in _slots(goal.probe, owner)]
        values: dict[int, Tensor] = {}
        # The rows of one goal can differ in length, which some models cannot pad.
        for kind in dict.fromkeys(network.kind(slot.lookup.row) for slot in slots):
            alike = [slot for slot in slots if network.kind(slot.lookup.row) == kind]
            logits = network.logits(network.padded(alike), self.nudges, self._keep)
            values.update(zip(map(id, alike), look_up(logits, alike), strict=True))
        ordered = (values[id(slot)] for slot in slots)
        self.values = []
        for probe in (goal.probe for goal in goals):
            joined = torch.cat([next(ordered) for _ in probe.lookups])
            self.values.append(probe.combine(joined) if probe.combine else joined)

    def _keep(self, hidden: Tensor) -> Tensor:
        self.hidden.append(hidden)
        return hidden


def _run(network: Network, goals: Sequence[Goal], reduce: Reduce, tokens: int) -> list[Gradients]:
    budget = limits.backward_limit(network.model, tokens)
    done: dict[int, tuple[Tensor, Tensor]] = {}
    with torch.enable_grad():
        singles = (goal for goal in goals if goal.size == 1)
        for group in by_length(singles, _shape, partial(_kind, network), budget):
            graph = _Graph(network, group)
            pairs = list(zip(group, graph.values, strict=True))
            outputs = torch.cat([goal.outputs(values) for goal, values in pairs])
            gradient, directions = graph.nudges.gradient(outputs), graph.nudges.directions()
            for n, (goal, values) in enumerate(pairs):
                direction = directions[n, : goal.tokens]
                done[id(goal)] = (
                    values.detach(),
                    reduce(gradient[n, None, : goal.tokens], direction),
                )
            progress.advance(len(group))
        for goal in goals:
            if goal.size > 1:
                done[id(goal)] = _many_outputs(network, goal, reduce, tokens)
                progress.advance(1)
    return [Gradients(*(finite(part.cpu().numpy()) for part in done[id(goal)])) for goal in goals]


def _many_outputs(
    network: Network, goal: Goal, reduce: Reduce, tokens: int
) -> tuple[Tensor, Tensor]:
    """One backward pass for each output, or for each last hidden unit if those are fewer."""
    rows, length = _shape(goal)
    budget = limits.backward_limit(network.model, tokens)
    copies = min(goal.size, max(1, budget // (rows * max(length, SLOT_COST))))
    graph = _Graph(network, [goal] * copies)
    values, direction = graph.values[0].detach(), graph.nudges.directions()[0]

    def jacobian(outputs: Tensor) -> Iterator[Tensor]:
        # Copy n of the goal answers for output n of the chunk.
        for chunk in outputs.split(copies, dim=1):
            yield graph.nudges.gradient(chunk.diagonal(), again=True)[: chunk.shape[1]]
            progress.advance(0)

    if len(graph.hidden) != 1 or graph.hidden[0].numel() // copies >= goal.size:
        outputs = goal.outputs(torch.stack(graph.values))
        return values, torch.cat([reduce(chunk, direction) for chunk in jacobian(outputs)])

    # The chain rule at the last hidden state: d output / d input = d output / dh · dh / d input.
    basis = torch.cat(list(jacobian(graph.hidden[0].reshape(copies, -1))))
    weights = _by_hidden_unit(network, goal, values, graph.hidden[0].shape[-1], tokens).to(basis).T
    chunks = weights.split(max(1, 8 * tokens // goal.tokens))
    flat = basis.flatten(1).T
    product = kernels.linear if network.holds["kernels"] and flat.is_cpu else linear
    scores = [
        reduce(product(chunk, flat).view(-1, *direction.shape), direction) for chunk in chunks
    ]
    return values, torch.cat(scores)


@torch.no_grad()
def _by_hidden_unit(
    network: Network, goal: Goal, values: Tensor, width: int, tokens: int
) -> Tensor:
    """d outputs / dh as [lookup × hidden unit, output], through the model's own head."""
    rows, start = [], 0
    for slot in _slots(goal.probe):
        for units in torch.eye(width).split(max(1, tokens // SLOT_COST)):
            with forward_mode():
                batch = network.padded([slot] * len(units))
                logits = network.logits(batch, tap=partial(_moving, units))
                live = torch.stack(look_up(logits, batch.slots))
                before, after = values[:start], values[start + live.shape[1] :]
                whole = [before.expand(len(live), -1), live, after.expand(len(live), -1)]
                rows.append(forward_ad.unpack_dual(goal.outputs(torch.cat(whole, dim=1))).tangent)
        start += live.shape[1]
    return torch.cat(rows)


def _moving(tangent: Tensor, hidden: Tensor) -> Tensor:
    dual: Tensor = forward_ad.make_dual(hidden, tangent.to(hidden))
    return dual


def _slots(probe: Probe, owner: int = 0) -> list[Slot]:
    return [Slot(lookup, probe.edit, probe.normalise, owner) for lookup in probe.lookups]


def _shape(goal: Goal) -> tuple[int, int]:
    return len({lookup.row for lookup in goal.probe.lookups}), longest_row([goal.probe])


def _kind(network: Network, goal: Goal) -> tuple[int, ...]:
    return network.kind(goal.probe.lookups[0].row)
