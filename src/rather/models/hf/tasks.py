"""The tasks, and which of them a model's head serves. A new task is one more entry in `TASKS`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import transformers
from transformers.models.auto import modeling_auto as auto

from rather.core.errors import RatherError, unknown
from rather.models.hf.answer_spans import AnswerSpans
from rather.models.hf.backend import NetworkBackend
from rather.models.hf.causal import CausalNetwork
from rather.models.hf.classifier import Classifier
from rather.models.hf.masked import Masked
from rather.models.hf.rankers import CrossEncoder
from rather.models.hf.seq2seq import Seq2Seq
from rather.models.hf.tagger import Tagger


class Recipe(NamedTuple):
    backend: Callable[..., NetworkBackend]
    # Each transformers class that may load it, with its table of architectures.
    loaders: Mapping[str, Mapping[str, Any]]
    # For classes that the tables do not list: older names, and models with their own code.
    endings: tuple[str, ...] = ()
    # PEFT's name for it.
    adapter: str = ""
    # Whether its models have an encoder and a decoder; None if they may or may not.
    two_stacks: bool | None = None

    def loader(self, config: Any) -> Any:
        listing = [name for name, table in self.loaders.items() if config.model_type in table]
        if "ForMultipleChoice" in "".join(config.architectures or ()):
            listing = list(_CHOOSING)
        return getattr(transformers, [*listing, *self.loaders][0])


_CLASSIFIER = Recipe(
    Classifier,
    {"AutoModelForSequenceClassification": auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES},
    ("ForSequenceClassification",),
    "SEQ_CLS",
)
_CHOOSING = {"AutoModelForMultipleChoice": auto.MODEL_FOR_MULTIPLE_CHOICE_MAPPING_NAMES}
_LANGUAGE_MODELS = ("ForCausalLM", "LMHeadModel")
# A checkpoint gets the first task that fits its architecture.
TASKS = {
    "classifier": _CLASSIFIER,
    "multi-label": _CLASSIFIER,
    "seq2seq": Recipe(
        Seq2Seq,
        {"AutoModelForSeq2SeqLM": auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES},
        _LANGUAGE_MODELS,
        "SEQ_2_SEQ_LM",
        two_stacks=True,
    ),
    "masked-lm": Recipe(
        Masked, {"AutoModelForMaskedLM": auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES}, ("ForMaskedLM",)
    ),
    "causal-lm": Recipe(
        CausalNetwork,
        {
            "AutoModelForCausalLM": auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
            # A model that can also read images writes text as any other does.
            "AutoModelForImageTextToText": auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        },
        _LANGUAGE_MODELS,
        "CAUSAL_LM",
        two_stacks=False,
    ),
    "token-classifier": Recipe(
        Tagger,
        {"AutoModelForTokenClassification": auto.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING_NAMES},
        ("ForTokenClassification",),
        "TOKEN_CLS",
    ),
    "extractive-qa": Recipe(
        AnswerSpans,
        {"AutoModelForQuestionAnswering": auto.MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES},
        ("ForQuestionAnswering",),
        "QUESTION_ANS",
    ),
    "ranker": Recipe(CrossEncoder, {**_CLASSIFIER.loaders, **_CHOOSING}, _CLASSIFIER.endings),
}
# Some of these have a classifier's weights, so they would load as one without a word.
_OTHER_HEADS = {
    "ForTokenClassification": "tags each token",
    "ForQuestionAnswering": "picks an answer's span",
    "ForMultipleChoice": "scores each of several choices",
    "ForNextSentencePrediction": "tells whether one sentence follows another",
}


def task_of(task: str | None, config: Any, classes: Sequence[str], loaded: bool = False) -> str:
    """The task that was asked for, or else the one that the model's class says.

    A checkpoint can be asked for with a new head, but a model that is `loaded` has its own.
    """
    if task is not None and task not in TASKS:
        raise unknown("task", task, TASKS)
    fitting = _fitting(config, classes)
    kind = classes[0] if classes else config.model_type
    other = [does for end, does in _OTHER_HEADS.items() for name in classes if end in name]
    if other and not fitting:
        raise RatherError(
            f"{kind} {other[0]}, which rather cannot explain. "
            "Choose a classifier, a ranker or a language model."
        )
    if other and task not in (None, *fitting):
        raise RatherError(f"{kind} {other[0]}, so it is no {task}. Leave `task` out.")
    if task == "ranker" and task not in fitting:
        raise RatherError(
            f"{kind} has no head that scores a pair, and no sentence-transformers layout. Give "
            "rather.wrap a SentenceTransformer, a CrossEncoder or a function that scores pairs."
        )
    if task is not None and loaded and fitting and TASKS[task] not in map(TASKS.get, fitting):
        raise RatherError(f"{kind} is a {fitting[0]} model, not {task}. Leave `task` out.")
    if not fitting and (task is None or (loaded and _is_headless(config, classes))):
        raise RatherError(
            f"{kind} is not a classifier or a language model. Choose a checkpoint with such a "
            f"head, or load it with `task` set to one of: {', '.join(TASKS)}."
        )
    return task or fitting[0]


def _fitting(config: Any, classes: Sequence[str]) -> list[str]:
    stacks = (None, bool(config.is_encoder_decoder))
    tasks = {name: task for name, task in TASKS.items() if task.two_stacks in stacks}
    listed = [
        name
        for name, task in tasks.items()
        if any(kind in table.values() for table in task.loaders.values() for kind in classes)
    ]
    return listed or [
        name for name, task in tasks.items() if any(kind.endswith(task.endings) for kind in classes)
    ]


def _is_headless(config: Any, classes: Sequence[str]) -> bool:
    return bool(classes) and classes[0] == auto.MODEL_MAPPING_NAMES.get(config.model_type)
