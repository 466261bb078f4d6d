"""Sequence classifiers of one text or a pair, and zero-shot pipelines, which are built on one."""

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
from rather.models.hf.backend import NetworkBackend, SeveralRows, row_of, stacked
from rather.models.hf.engine.network import Network
from rather.models.hf.engine.probes import Lookup
from rather.models.labels import LabelBackend, label_names
from rather.models.readout import Want
from rather.models.text.encoding import Encoded, Piece, encode, fit, started, whole


class Classifier(NetworkBackend, LabelBackend):
    reads = frozenset(("bos", "truncate"))
    inputs = frozenset(("text", "pair"))

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        info: ModelInfo,
        batch_tokens: int | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        config = model.config
        names = [str(config.id2label[n]) for n in range(config.num_labels)]
        self._single_logit = len(names) == 1
        if regression := config.problem_type == "regression":
            if not self._single_logit:
                raise RatherError("This is a regression model. It has no labels to choose between.")
            self.warnings = (
                "This model was trained for regression, so the margin is its raw output.",
            )
        if self._single_logit:
            name = names[0]
            names = ["negative", "positive"] if name == "LABEL_0" else [f"not {name}", name]
        self.labels = label_names(names if labels is None else labels, len(names))
        saved, new = ([name.casefold() for name in naming] for naming in (names, self.labels))
        if any(name in saved and name != old for old, name in zip(saved, new, strict=True)):
            raise RatherError(
                f"The model's labels are {', '.join(names)}, in that order. "
                "`labels` can rename them, but not reorder them."
            )
        self.multi_label = not self._single_logit and (
            info.task == "multi-label" or config.problem_type == "multi_label_classification"
        )
        task = "multi-label" if self.multi_label else "classifier"
        super().__init__(model, tokenizer, replace(info, task=task, log_odds=not regression))
        self.prefer_masks()
        if _has_a_new_head(model):
            self.warnings += (
                "The classifier's head looks untrained, so this explains random numbers. "
                "Use a checkpoint trained for this task.",
            )
        self.network = Network(
            model, self.samples(), to_columns=self._columns, batch_tokens=batch_tokens
        )

    def encode(self, question: Question, room: int = 0) -> Encoded:
        self.accept(question)
        encoded = self.plain(question)
        if encoded.ids[:1] != (self.tokenizer.original.cls_token_id,):
            encoded = started(self.tokenizer, encoded)
        return fit(encoded, self.limit, room, self.as_the_tokenizer_cuts)

    def lookups(self, encoded: Encoded, wants: Sequence[Want]) -> list[Lookup]:
        return [Lookup(row_of(encoded), 0, want.columns) for want in wants]

    def logit(self, encoded: Encoded, label: int) -> Step:
        return (), (2 if self.multi_label else 1) * len(self.labels) + label

    def _columns(self, logits: Tensor) -> Tensor:
        """The log-probabilities, followed by the raw logits."""
        if self._single_logit:
            logits = torch.cat([-logits, logits], dim=-1)
            return torch.cat([logsigmoid(logits), logits], dim=-1)
        if self.multi_label:
            return torch.cat([logsigmoid(logits), logsigmoid(-logits), logits], dim=-1)
        return torch.cat([logits.log_softmax(-1), logits], dim=-1)


def _has_a_new_head(model: Any) -> bool:
    """Whether the checkpoint had another head, and this one's bias is still exactly zero."""
    saved = model.config.architectures
    if not saved or saved[0].endswith("ForSequenceClassification"):
        return False
    biases = [
        module.bias
        for module in model.modules()
        if isinstance(module, torch.nn.Linear) and module.out_features == model.config.num_labels
    ]
    return bool(biases) and all(b is not None and not b.is_meta and not b.any() for b in biases)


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
