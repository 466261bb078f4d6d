"""A zero-shot pipeline: its entailment model reads the text with a hypothesis for each label."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from rather.core.errors import RatherError
from rather.core.explanation import ModelInfo
from rather.core.question import Question
from rather.models.backend import Query
from rather.models.events import Step
from rather.models.hf.engine.network import Network
from rather.models.hf.several_rows import SeveralRows, stacked
from rather.models.labels import LabelBackend, label_names
from rather.models.text.encoding import Encoded, Piece, encode, whole


class ZeroShot(SeveralRows, LabelBackend):
    """Labels compete by their entailment logits; independent ones each with their contradiction."""

    reads = frozenset(["truncate"])
    width = 2

    def __init__(
        self, pipeline: Any, info: ModelInfo, batch_tokens: int | None, labels: Sequence[str] | None
    ) -> None:
        given = pipeline._preprocess_params
        if (labels := given.get("candidate_labels") if labels is None else labels) is None:
            raise RatherError(
                "A zero-shot pipeline chooses among candidate labels, and this one has none. "
                'Name them: rather.wrap(pipeline, labels=["sports", "politics"]).'
            )
        self.labels = label_names(labels)
        template = given.get("hypothesis_template", "This example is {}.")
        if not self.labels or template.format("a") == template:
            raise RatherError("Give the pipeline some labels, and a hypothesis_template with {}.")
        self._hypotheses = [template.format(label) for label in self.labels]
        alone = pipeline._postprocess_params.get("multi_label") or len(self.labels) == 1
        self.multi_label = bool(alone) or info.task == "multi-label"
        task = "multi-label" if self.multi_label else "classifier"
        super().__init__(pipeline.model, pipeline.tokenizer, replace(info, task=task))
        self.prefer_masks()

        entailment = pipeline.entailment_id
        columns = [entailment, -1 if entailment == 0 else 0]  # the pipeline's contradiction
        self.network = Network(
            self.model,
            self.samples(),
            to_columns=lambda logits: logits[:, columns * 2],
            batch_tokens=batch_tokens,
        )

    def facts(self) -> list[object]:
        return [self._hypotheses]

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question)
        text = [whole(question, 0)]
        rows = (encode(self.tokenizer, question, [text, [Piece(h)]]) for h in self._hypotheses)
        return stacked(question, [self.fitted(row, self.pair_limit) for row in rows])

    def logit(self, encoded: Encoded, label: int) -> Step:
        return (), (2 if self.multi_label else 1) * len(self.labels) + label

    def combining(self, query: Query) -> Callable[[Tensor], Tensor]:
        def combine(values: Tensor) -> Tensor:
            logits, against, _ = values.view(-1, self.width + 1).unbind(1)
            if self.multi_label:
                logits = logits - against
                table = torch.cat([logsigmoid(logits), logsigmoid(-logits), logits])
            else:
                table = torch.cat([logits.log_softmax(0), logits])
            return torch.cat([table[query.plan.wants[0].columns.tolist()], table.new_zeros(1)])

        return combine
