"""Derivatives of decisions with respect to the word embeddings, by the cheapest exact route.

A backward pass serves one foil and every token. A forward-mode pass serves one unit and every foil.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd import forward_ad

from rather.core import progress
from rather.core.errors import RatherError
from rather.models import edits
from rather.models.abilities import Derived, Path
from rather.models.backend import Query
from rather.models.hf.engine import backward, forward
from rather.models.hf.engine.backward import Goal, Reduce
from rather.models.hf.engine.borrowing import borrowed, stand_in
from rather.models.hf.engine.dual import forward_mode, with_tangent
from rather.models.hf.engine.embeddings import per_layer_embeddings, unreachable, word_embeddings
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Probe
from rather.models.hf.tokenizer import HfTokenizer
from rather.models.readout import Readout, Values

# A forward-mode pass costs about this many backward ones.
_FORWARD_COST = 2
NEIGHBOURS = 100
# Rows of the vocabulary that are held at once.
_ROWS = 8192


class NetworkDerivatives:
    def __init__(
        self, network: Network, probe: Callable[[Query], Probe], tokenizer: HfTokenizer
    ) -> None:
        self._network, self._probe, self._tokenizer = network, probe, tokenizer

    def check(self, from_zero: bool) -> None:
        if not self._network.hides("zero"):  # then a token has a way in that no gradient would see
            raise unreachable(self._network.model)
        if from_zero and self._network.scale_free:
            raise RatherError(
                "This model normalises its embeddings at once, so gradient × embedding is zero for "
                "every word. Use `method='erasure'` or `method='gradient-norm'`."
            )

    def slopes(self, paths: Sequence[Path]) -> list[Derived]:
        ahead = [self._by_forward_mode(p) if self._has_many_foils(p) else None for p in paths]
        rest = [path for path, derived in zip(paths, ahead, strict=True) if derived is None]
        behind = iter(self._by_backward_mode(rest, _dot))
        return [derived or next(behind) for derived in ahead]

    def norms(self, paths: Sequence[Path]) -> list[Derived]:
        return self._by_backward_mode(paths, lambda gradient, _: gradient.abs().sum(-1))

    def swaps(self, paths: Sequence[Path], count: int) -> Iterator[NDArray[np.int64]]:
        return promising_swaps(self._network, self._probe, self._tokenizer, paths, count)

    def token_text(self, id_: int) -> str:
        return str(self._tokenizer.original.decode([id_]))

    def _by_backward_mode(self, paths: Sequence[Path], reduce: Reduce) -> list[Derived]:
        """`reduce` of each token's gradient."""
        if not paths:
            return []
        steps = [
            (n, foils, readout, edit, weight)
            for n, path in enumerate(paths)
            for foils, readout in _apart(path.readout)
            for edit, weight in path.points
        ]

        def gives_probabilities(readout: Readout, edit: edits.Edit | None, n: int) -> bool:
            # For one foil, the forward half of this pass gives them for free.
            return edit is None and readout is paths[n].readout and readout.size == 1

        def goals() -> Iterator[Goal]:
            for n, _, readout, edit, _ in steps:
                plan = readout.full if gives_probabilities(readout, edit, n) else readout.lean
                probe = self._probe(Query(paths[n].encoded, plan, edit))
                yield Goal(probe, readout.scalars, readout.size, len(paths[n].encoded.tokens))

        progress.expect(len(steps))
        totals = [np.zeros((path.readout.size, len(path.encoded.tokens))) for path in paths]
        unedited: list[Values | None] = [None] * len(paths)
        results = backward.gradients(self._network, goals(), reduce)
        for (n, foils, readout, edit, weight), gradient in zip(steps, results, strict=True):
            totals[n][foils] += weight * gradient.scores
            if gives_probabilities(readout, edit, n):
                unedited[n] = gradient.values
        return [
            Derived(np.stack([total[:, list(group)].sum(1) for group in path.groups], axis=1), v)
            for path, total, v in zip(paths, totals, unedited, strict=True)
        ]

    def _has_many_foils(self, path: Path) -> bool:
        if path.readout.size <= _FORWARD_COST * len(path.groups):
            return False
        if self._probe(Query(path.encoded, path.readout.lean)).combine:
            return False
        width = self._network.model.get_input_embeddings().weight.shape[-1]
        passes = sum(min(len(foils), width) for foils in path.readout.contrast.groups())
        return bool(passes > _FORWARD_COST * len(path.groups))

    @torch.inference_mode(False)
    def _by_forward_mode(self, path: Path) -> Derived | None:
        """None if some layer of the model has no forward-mode derivative, or a wrong one."""
        if not self._network.has_forward_mode:
            return None
        readout = path.readout
        steps = [(n, edit, weight) for edit, weight in path.points for n in range(len(path.groups))]

        def probes() -> Iterator[Probe]:
            for n, edit, _ in steps:
                probe = self._probe(Query(path.encoded, readout.lean, edit))
                yield probe._replace(edit=probe.edit._replace(moving=path.groups[n]))

        progress.expect(len(steps))
        scores = np.zeros((readout.size, len(path.groups)))
        try:
            pairs = forward.tangents(self._network, probes())
            for (n, _, weight), pair in zip(steps, pairs, strict=True):
                values, tangent = torch.from_numpy(pair).double()
                with forward_mode():
                    scalars = readout.scalars(forward_ad.make_dual(values, tangent))
                    scores[:, n] += weight * with_tangent(scalars)[1].numpy()
        except NotImplementedError:
            return None
        return Derived(scores)


def _dot(gradient: Tensor, direction: Tensor) -> Tensor:
    return (gradient * direction).sum(-1)


def _apart(readout: Readout) -> list[tuple[list[int], Readout]]:
    """Foils apart by the rows that they need, so that no backward pass carries another's."""
    if len(groups := readout.contrast.groups()) == 1:
        return [(groups[0], readout)]
    return [(foils, readout.only(foils)) for foils in groups]


def promising_swaps(
    network: Network,
    probe: Callable[[Query], Probe],
    tokenizer: HfTokenizer,
    paths: Sequence[Path],
    count: int,
) -> Iterator[NDArray[np.int64]]:
    """For each path, token ids [foil, input token, count], the most harmful-looking first."""
    modules, per_layer = word_embeddings(network.model), per_layer_embeddings(network.model)

    def keys(path: Path) -> list[tuple[nn.Module, int]]:
        # A translator's decoder may have a vocabulary of its own.
        source = path.encoded.source or len(path.encoded.ids)
        return [(modules[-1 if n >= source else 0], id_) for n, id_ in enumerate(path.encoded.ids)]

    wanted = {key for path in paths for key in keys(path)}
    near: dict[tuple[nn.Module, int], Tensor] = {}
    for module in modules:
        if ids := sorted(id_ for owner, id_ in wanted if owner is module):
            nearest = _neighbours(tokenizer, module, ids)
            near.update(((module, id_), row) for id_, row in zip(ids, nearest, strict=True))

    def goals() -> Iterator[backward.Goal]:
        for path in paths:
            for readout in (path.readout.only([foil]) for foil in range(path.readout.size)):
                asked = probe(Query(path.encoded, readout.lean))
                yield backward.Goal(asked, readout.scalars, 1, len(path.encoded.tokens))

    progress.expect(sum(path.readout.size for path in paths))
    results = backward.gradients(network, goals(), lambda gradient, _: gradient[0])
    for path in paths:
        gradients = np.stack([next(results).scores for _ in range(path.readout.size)], axis=2)
        picks = []
        for (module, id_), gradient in zip(keys(path), gradients, strict=True):
            vectors = [_embed(table, near[module, id_]).cpu() for table in (module, *per_layer)]
            slopes = torch.cat(vectors, dim=1).numpy() @ gradient
            picks.append(near[module, id_].numpy()[slopes.argsort(0, kind="stable")[:count]].T)
        yield np.stack(picks, axis=1)


def _neighbours(tokenizer: HfTokenizer, module: nn.Module, ids: Sequence[int]) -> Tensor:
    """The nearest ordinary tokens to each of `ids`, by the cosine of centred embeddings."""
    rows = torch.arange(min(len(module.weight), len(tokenizer.original)))  # type: ignore[arg-type]
    rows = rows[~torch.isin(rows, torch.tensor([*tokenizer.special, -1]))]
    centre = torch.stack([_embed(module, part).sum(0) for part in rows.split(_ROWS)]).sum(0) / len(
        rows
    )
    query = torch.tensor(ids)
    asked = _embed(module, query) - centre
    best, nearest = torch.empty(len(ids), 0), query.new_empty(len(ids), 0)
    for part in rows.split(_ROWS):
        likeness = (asked @ nn.functional.normalize(_embed(module, part) - centre).T).cpu()
        best = torch.cat([best, likeness.masked_fill_(query[:, None] == part, -torch.inf)], dim=1)
        best, places = best.topk(min(NEIGHBOURS, len(rows) - 1, best.shape[1]))
        nearest = torch.cat([nearest, part.expand(len(ids), -1)], dim=1).gather(1, places)
    return nearest


@torch.no_grad()
def _embed(module: nn.Module, ids: Tensor) -> Tensor:
    weight: Any = module.weight
    # Gemma 3n's second table is shorter, and reads a token beyond it as token 0.
    ids = ids.where(ids < len(weight), 0)
    with borrowed(module):
        # Offloaded weights are on no device, and their hook fetches the ids.
        embedded: Tensor = stand_in(module)(ids if weight.is_meta else ids.to(weight.device))
    return embedded.float()
