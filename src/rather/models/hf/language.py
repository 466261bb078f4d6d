"""Language models that run in this process: where their logits are read, and how they write."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from rather.core import progress
from rather.models.backend import Choice
from rather.models.edits import Tokens
from rather.models.generator import Generator
from rather.models.hf.backend import NetworkBackend, row_of
from rather.models.hf.engine import forward
from rather.models.hf.engine.borrowing import stand_in
from rather.models.hf.engine.probes import Lookup, Probe
from rather.models.hf.engine.trees import Trunk
from rather.models.hf.hub import quiet
from rather.models.language import LanguageBackend
from rather.models.readout import Want
from rather.models.text.encoding import Encoded
from rather.models.words import likeliest_words

# Of a checkpoint's generation settings, only these leave each token the one that ranks first.
_KEPT = ("bos_token_id", "decoder_start_token_id", "use_cache", "transformers_version")


class NetworkLanguage(NetworkBackend, LanguageBackend):
    """By default the model writes left to right, after the last of the input's tokens."""

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        # A context is read from the longest one that extends it, so one row serves a whole outcome.
        rows, longest = {}, None
        for context in sorted((want.context for want in wants), reverse=True):
            if longest is None or longest[: len(context)] != context or self.network.couples_rows:
                longest, row = context, row_of(encoded, context)
            rows[context] = row
        last = len(encoded.tokens) - 1
        return [Lookup(rows[w.context], last + len(w.context), *w[1:]) for w in wants]

    def likeliest(
        self, places: Iterable[tuple[Encoded, Tokens]], count: int, trunk: Trunk | None = None
    ) -> Iterator[list[tuple[int, float]]]:
        nothing = np.zeros(0, np.int64)
        probes = (Probe(self.lookups(e, [Want(context, nothing)])) for e, context in places)
        return forward.likeliest(self.network, probes, count, trunk)

    def choices(self, inputs: Sequence[Encoded], count: int) -> list[list[Choice]]:
        # Every round of one input's search begins with that input.
        trunk = Trunk() if len(inputs) == 1 else None
        return likeliest_words(self, partial(self.likeliest, trunk=trunk), inputs, count)


class NetworkGenerator(NetworkLanguage, Generator):
    def write(self, encoded: Encoded, most: int) -> Tokens:
        ids = torch.tensor([encoded.ids], device=self.network.device)
        source, written = ids[:, : encoded.source or None], ids[:, encoded.source :]
        inputs: dict[str, Any] = {"input_ids": source, "attention_mask": torch.ones_like(source)}
        if encoded.source:
            inputs["decoder_input_ids"] = written

        saved = self.model.generation_config
        ends = self.tokenizer.end if saved.eos_token_id is None else saved.eos_token_id
        ends = [] if ends is None else ends if isinstance(ends, list) else [ends]
        # As keywords, because transformers fills any gap in a configuration from the checkpoint's.
        neutral = saved._get_default_generation_params()
        names = (name for name in saved.to_diff_dict() if name not in _KEPT and name[0] != "_")
        inputs |= {name: neutral.get(name) for name in names}
        inputs |= {"max_new_tokens": most, "max_length": None, "eos_token_id": ends or None}
        inputs["pad_token_id"] = ends[0] if ends else None
        progress.expect(most)

        def report(_: object, scores: torch.Tensor) -> torch.Tensor:
            progress.advance(1)
            return scores

        def greedy(_: int) -> list[int]:
            with quiet():
                output = stand_in(self.model).generate(**inputs, logits_processor=[report])
            new: list[int] = output[0, written.shape[1] :].tolist()
            return new

        new = forward.within_memory(self.network, self.network.batch_tokens, greedy)
        return tuple(new[:-1] if new and new[-1] in ends else new)
