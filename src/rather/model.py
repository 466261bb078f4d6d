"""The library's front door: `load`, `wrap`, and the `Model` that they return."""

import copy
import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import torch

from rather.core import progress
from rather.core.citation import Citation
from rather.core.documents import Documents, Template, checked_template
from rather.core.errors import RatherError, unknown
from rather.core.explanation import Candidate, Explanation, Flip, ModelInfo
from rather.core.foil_matrix import FoilMatrix
from rather.core.formats import PathLike
from rather.core.outcomes import Fact, Foil, checked_foils
from rather.core.prediction import Prediction
from rather.core.question import Input, Question
from rather.core.settings import READING, Options, Reading, Settings, at_least, split_options
from rather.methods import citing, results
from rather.methods.attribution import attribute
from rather.methods.flip import DEFAULT_BUDGET, find_flip
from rather.methods.many import explain_each
from rather.methods.ranking import Ranked, Ranking
from rather.models import asking
from rather.models.backend import Backend
from rather.models.generator import Generator
from rather.models.hf import loading
from rather.models.labels import LabelBackend
from rather.models.prompted import Prompted
from rather.models.served import connecting
from rather.tables.documents import read_documents
from rather.tables.labels import Labels, map_labels
from rather.tables.options import DocumentOptions

Task: TypeAlias = Literal[
    "classifier",
    "multi-label",
    "causal-lm",
    "masked-lm",
    "seq2seq",
    "ranker",
    "extractive-qa",
    "token-classifier",
]

_ALTERNATIVES = 4
_NOT_FOR_A_FLIP = ("method", "score", "contrastive", "steps")
_PROMPT_OPTIONS = [name for name in READING if name != "truncate"]


class ReadingDocuments(Reading, DocumentOptions, total=False):
    """How files of documents are read, and how the model reads its input."""


class ExplainingDocuments(Options, DocumentOptions, total=False):
    """How a decision is explained and, for a ranker, how files of documents are read."""


def load(
    name: PathLike,
    *,
    task: Task | None = None,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    revision: str | None = None,
    device_map: str | Mapping[str, Any] | None = None,
    labels: Sequence[str] | None = None,
    batch_tokens: int | None = None,
    trust_remote_code: bool = False,
) -> "Model":
    """Load a Hugging Face checkpoint or a PEFT adapter.

    Args:
        name: Its name on the hub, or its folder. A URL is passed on to `connect`.
        task: What it does. By default this is read from the checkpoint.
        device: Where it runs. By default, on the best device.
        dtype: By default float32 on a CPU, and the checkpoint's own elsewhere.
        revision: A branch, tag or commit on the hub.
        device_map: Spreads it over several devices, as in transformers.
        labels: New names for a classifier's labels, in the model's order.
        batch_tokens: The most tokens in one pass, which bounds its memory.
        trust_remote_code: Let the checkpoint run its own Python code.
    """
    if not isinstance(name, str | os.PathLike):
        raise RatherError("load takes a name or a folder. For a model in memory, use rather.wrap.")
    if connecting.is_url(name):
        local: dict[str, object] = {
            "task": task,
            "device": device,
            "dtype": dtype,
            "revision": revision,
        }
        local |= {"device_map": device_map, "labels": labels, "batch_tokens": batch_tokens}
        for option in (option for option, value in local.items() if value is not None):
            raise RatherError(f"`{option}` is for a model that runs here. Leave it out.")
        return connect(str(name))
    return Model(
        loading.from_checkpoint(
            os.path.expanduser(name),  # noqa: PTH111 (a hub name is no path)
            task=task,
            device=device,
            dtype=dtype,
            revision=revision,
            device_map=device_map,
            labels=labels,
            batch_tokens=batch_tokens,
            trust_remote_code=trust_remote_code,
        )
    )


def wrap(
    model: torch.nn.Module | Callable[[list[Any]], Any] | Any,
    tokenizer: Any = None,
    *,
    task: Task | None = None,
    labels: Sequence[str] | None = None,
    batch_tokens: int | None = None,
    logits: bool = False,
) -> "Model":
    """Use a model that is in memory. It is left as it was found.

    Args:
        model: A transformers model or pipeline, a scikit-learn estimator, or a function. A
            function gets a list of texts (or of pairs), and returns a row for each, with a
            probability for each of `labels`. With `task="ranker"` it gets a list of
            (query, text) pairs, and returns a score for each.
        tokenizer: A transformers model's tokenizer.
        task: What it does, if its class does not say.
        labels: The names of a classifier's outputs, in order.
        batch_tokens: The most tokens in one pass, which bounds its memory.
        logits: The function returns raw scores, not probabilities.
    """
    return Model(
        loading.from_model(
            model, tokenizer, task=task, labels=labels, batch_tokens=batch_tokens, logits=logits
        )
    )


def connect(
    url: str,
    model: str | None = None,
    tokenizer: Any = None,
    api_key: str | None = None,
    *,
    timeout: float = 300,
    extra_body: Mapping[str, Any] | None = None,
) -> "Model":
    """Use a language model behind llama.cpp, vLLM, SGLang, Ollama or an OpenAI-style chat API.

    Args:
        url: The server's address, such as "http://127.0.0.1:8080".
        model: Which of its models, if it has several. It may also follow the URL, after a #.
        tokenizer: A transformers tokenizer, or its name, in place of the server's own.
        api_key: By default, the variable RATHER_API_KEY.
        timeout: The most seconds to wait for one reply, retries included.
        extra_body: Fields to add to every request, such as a router's choice of provider.
    """
    own = None if tokenizer is None else loading.tokenizer_from(tokenizer)
    return Model(
        connecting.connect(url, model, own, api_key, timeout=timeout, extra_body=extra_body)
    )


def as_model(
    source: "Model | PathLike | Callable[[], Model]", labels: Labels | None = None
) -> "Model":
    """A model, from itself, from its name or folder, or from a function that loads it."""
    model: object = source() if callable(source) and _takes_nothing(source) else source
    if isinstance(model, str | os.PathLike):
        model = load(model)
    if not isinstance(model, Model):
        raise RatherError("Give a model from rather.load or rather.wrap, or its name or folder.")
    return with_label_names(model, labels)


def with_label_names(model: "Model", labels: Labels | None) -> "Model":
    """`model`, or a view of it whose LABEL_0, LABEL_1... have the names in a file's `labels`."""
    if labels is None or not model.labels or hasattr(labels, "keys"):
        return model
    names = map_labels({}, model.labels, labels).names
    listed = labels.split(",") if isinstance(labels, str) else labels
    # Pairs such as "pos=LABEL_1" point to the model's own names, which must therefore stay.
    if names == model.labels or set(names) - {str(name).strip() for name in listed}:
        return model
    return renamed(model, names)


def renamed(model: "Model", names: tuple[str, ...]) -> "Model":
    backend = copy.copy(model.backend)
    backend.labels = names
    return Model(backend)


def _takes_nothing(function: Callable[..., object]) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return not hasattr(function, "forward")


class Model:
    """A text model that can be asked "why this, rather than that?". See `load` and `wrap`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    @property
    def info(self) -> ModelInfo:
        """The model's name, task, revision and dtype."""
        return self.backend.info

    @property
    def labels(self) -> tuple[str, ...]:
        """A classifier's labels; empty for a model that writes text."""
        return self.backend.labels

    def __repr__(self) -> str:
        return f"<rather.Model: {self.info.name} ({self.info.task})>"

    def explain(
        self,
        input: Input,
        fact: Fact | PathLike | None = None,
        foil: Foil | PathLike | None = None,
        *,
        prefix: str | None = None,
        documents: Any = None,
        **options: Unpack[ExplainingDocuments],
    ) -> Explanation:
        """Why does the model give `fact` rather than `foil`?

        Args:
            input: A text, a tuple of two texts, or chat messages. For a ranker, the query.
            fact: A label, a text or an `any_of` group. By default, the model's top choice.
            foil: The same, or `REST`. By default, the strongest other choice.
            prefix: The output so far.
            documents: For a ranker, as in `rank`. The fact and the foil are then their names, and
                by default the best two. Without them, either may be a document's `Path`.
            options: Any of `rather.Options`.
        """
        if self.info.task != "ranker" and documents is None:
            return self._explain(Question.of(input, fact, foil, prefix, **options))
        files, asked = split_options(options, DocumentOptions.__optional_keys__)
        ranking = Ranking(
            self.backend, Question.of(input, prefix=prefix, **asked), documents, files
        )
        return ranking.named(self._explain(ranking.question(fact, foil)))

    def rank(
        self, query: Input, documents: Any, **options: Unpack[ReadingDocuments]
    ) -> list[Ranked]:
        """A ranker's order of documents, best first. Each has a `name`, a `score` and a `text`.

        Args:
            query: A text or chat messages.
            documents: A list of them, a table, or the path of a file or a folder: see docs/data.md.
            options: How the query is read, such as `truncate`, and the files.
        """
        files, asked = split_options(options, DocumentOptions.__optional_keys__)
        self._only_reading("rank", (question := Question.of(query, **asked)).settings)
        ranking = Ranking(self.backend, question, read_documents(documents, **files), files)
        for warning in ranking.warnings:
            warnings.warn(warning, stacklevel=2)
        return ranking.documents

    def explain_many(
        self, questions: Iterable[Mapping[str, Any] | Input], **options: Unpack[Options]
    ) -> Iterator[Explanation]:
        """Explain each question, lazily and in order, in shared batches.

        Args:
            questions: Each is an input, or a dict of `input` and `explain`'s other arguments.
            options: Any of `rather.Options`, for every question.
        """
        if isinstance(questions, str | Mapping) or not isinstance(questions, Iterable):
            raise RatherError("explain_many takes a list of questions. For one, use explain.")
        answers = explain_each(self.backend, questions, options, quick=True)

        def checked_answers() -> Iterator[Explanation]:
            for number, answer in enumerate(answers):
                if isinstance(answer, RatherError):
                    raise RatherError(f"Question {number}: {answer}") from answer
                yield answer

        return checked_answers()

    def explain_foils(
        self,
        input: Input,
        fact: Fact | None = None,
        foils: Iterable[Foil] | None = None,
        *,
        prefix: str | None = None,
        **options: Unpack[Options],
    ) -> FoilMatrix:
        """Explain `fact` against each of `foils`, for little more than the price of one.

        Args:
            input: A text, a tuple of two texts, or chat messages.
            fact: By default, the model's top choice.
            foils: By default, all of a classifier's other labels.
            prefix: The output so far.
            options: Any of `rather.Options`.
        """
        question = Question.of(input, fact, None, prefix, **options)
        if not question.settings.contrastive:
            raise RatherError("A plain explanation has no foils. Use explain(contrastive=False).")
        foils = None if foils is None else checked_foils(foils)
        if self.info.task == "ranker" and foils:
            # Each rival shares other words with the fact, so each is a decision of its own.
            about = Ranking(self.backend, question, None, {}).question
            each = asking.decide(self.backend, [about(fact, foil) for foil in foils])
            return results.rivals_matrix(
                list(map(results.explanation, each, attribute(each, quick=True)))
            )
        decision = asking.decide_foils(self.backend, question, foils)
        return results.foil_matrix(decision, *attribute([decision], quick=True))

    def flip(
        self,
        input: Input,
        fact: Fact | None = None,
        foil: Foil | None = None,
        *,
        prefix: str | None = None,
        **options: Unpack[Options],
    ) -> Flip:
        """Find a small set of words whose erasure makes the foil win, within `budget` passes.

        Args:
            input: A text, a tuple of two texts, or chat messages.
            fact: By default, the model's top choice.
            foil: By default, the strongest other choice.
            prefix: The output so far.
            options: Any of `rather.Options`, but for the method and the score.
        """
        if self.info.task == "ranker":
            query = Question.of(input, prefix=prefix, **options)
            question = Ranking(self.backend, query, None, {}).question(fact, foil)
        else:
            question = Question.of(input, fact, foil, prefix, **options)
        _warn_unused("flip", question.settings.changed(_NOT_FOR_A_FLIP))
        return self._flip(question)

    def predict(self, inputs: Iterable[Input], **options: Unpack[Options]) -> Prediction:
        """A classifier's probabilities, computed in batches.

        Args:
            inputs: Texts, or tuples of two texts.
            options: Those of `rather.Options` that say how an input is read, such as `truncate`.
        """
        if not isinstance(backend := self.backend, LabelBackend):
            raise RatherError(
                f"predict needs a classifier, and this is a {self.info.task} model. "
                "Use candidates, or make it one with as_classifier."
            )
        if isinstance(inputs, str | Mapping) or not isinstance(inputs, Iterable):
            raise RatherError("predict takes a list of inputs, such as [text].")
        self._only_reading("predict", Settings.of(options))
        listed, encoded = list(inputs), []
        for number, each in enumerate(listed):
            try:
                encoded.append(backend.encode(Question.of(each, **options)))
            except RatherError as error:
                where = f"Input {number}: " if len(listed) > 1 else ""
                raise type(error)(f"{where}{error}") from None
        progress.expect(len(encoded))
        found = np.exp(backend.log_probabilities(encoded)).reshape(-1, len(self.labels))
        return Prediction(self.labels, found, tuple(asking.warnings_of(backend, encoded)))

    def candidates(
        self, input: Input, count: int = 5, *, prefix: str | None = None, **options: Unpack[Options]
    ) -> list[Candidate]:
        """The likeliest labels or whole next words, best first. Each can be a fact or a foil.

        Args:
            input: A text, a tuple of two texts, or chat messages.
            count: How many to list.
            prefix: The output so far.
            options: Those of `rather.Options` that say how an input is read, such as `chat`.
        """
        question = Question.of(input, None, None, prefix, **options)
        self._only_reading("candidates", question.settings)
        encoded = asking.encode_for_choosing(self.backend, question)
        (choices,) = self.backend.choices([encoded], at_least(1, "count", count))
        return [Candidate(choice.text, choice.probability) for choice in choices]

    def generate(
        self,
        input: Input,
        max_new_tokens: int = 40,
        *,
        prefix: str | None = None,
        **options: Unpack[Options],
    ) -> str:
        """What the model writes next, greedily, up to its end token.

        Args:
            input: A text or chat messages.
            max_new_tokens: The most tokens to write.
            prefix: The output so far.
            options: Those of `rather.Options` that say how an input is read, such as `chat`.
        """
        question = Question.of(input, None, None, prefix, **options)
        self._only_reading("generate", question.settings)
        most = at_least(1, "max_new_tokens", max_new_tokens)
        return self._generator("generate").generate(question, most).text

    def explain_word(
        self,
        input: Input,
        answer: str,
        word: str | int,
        foil: Foil | None = None,
        *,
        prefix: str | None = None,
        **options: Unpack[Options],
    ) -> Explanation:
        """Why this `word` of an `answer`, rather than `foil`?

        Args:
            input: A text or chat messages.
            answer: What `generate` returned for it.
            word: A word or phrase that occurs once in the answer, or a word's index from 0.
            foil: By default, the strongest other choice.
            prefix: The output before the answer.
            options: Any of `rather.Options`.
        """
        question = Question.of(input, None, foil, prefix, **options)
        return self._explain(self._generator("explain_word").about_word(question, answer, word))

    def cite(
        self,
        question: str,
        documents: Any,
        answer: str | None = None,
        foil: str | None = None,
        unit: Literal["sentence", "paragraph", "document"] = "sentence",
        budget: int | None = None,
        *,
        template: Template | None = None,
        max_new_tokens: int | None = 100,
        **options: Unpack[ReadingDocuments],
    ) -> Citation:
        """Which parts of the documents gave this answer, and each of its sentences?

        Args:
            question: What the model is asked.
            documents: A list of them, a table, or the path of a file or a folder: see docs/data.md.
            answer: By default, the model writes one.
            foil: Another answer, such as the right one. Scores then say what pulls each way.
            unit: What gets a score.
            budget: The most prompts to run. A larger one gives closer estimates.
            template: Your own prompt, as a text or as messages, with `{documents}` and
                `{question}`. The default one is sent as a chat if the model has a chat template.
            max_new_tokens: The longest answer that the model may write.
            options: Those of `rather.Options` that say how the prompt is read, such as `chat`.
        """
        files, asked = split_options(options, DocumentOptions.__optional_keys__)
        backend, shelf = self._generator("cite"), read_documents(documents, **files)
        unit = unit or "sentence"
        given = Documents(question, shelf.documents, unit)
        self._only_reading("cite", Settings.of(asked))
        for name, text in (("answer", answer), ("foil", foil)):
            if text is not None and (not isinstance(text, str) or not text.strip()):
                raise RatherError(f"The `{name}` must be a text. Give one, or leave it out.")
        citation = citing.cite(
            backend,
            given,
            answer,
            foil,
            template=None if template is None else checked_template(template),
            unit=unit,
            budget=None if budget is None else at_least(3, "budget", budget),
            max_new_tokens=at_least(
                1, "max_new_tokens", 100 if max_new_tokens is None else max_new_tokens
            ),
            options=split_options(asked, READING)[0],
        )
        return replace(citation, warnings=(*shelf.warnings, *citation.warnings))

    def as_classifier(
        self, template: str, labels: Sequence[str] | Mapping[str, Fact], **options: Unpack[Options]
    ) -> "Model":
        """This language model as a classifier. Probabilities are given that it writes a label.

        Args:
            template: The prompt, with `{text}` (and `{text_pair}`) where the input goes.
            labels: The words that it may answer with, or a dict from each label to its word or
                `any_of` group.
            options: Those of `rather.Options` that say how the prompt is read, such as `chat`.
        """
        prompting, others = split_options(options, _PROMPT_OPTIONS)
        for name in Settings.of(others).changed(others):
            raise unknown("option of as_classifier", name, _PROMPT_OPTIONS)
        return Model(Prompted(self._generator("as_classifier"), template, labels, prompting))

    def _explain(self, question: Question) -> Explanation:
        (decision,) = asking.decide(self.backend, [question])
        explanation = results.explanation(decision, *attribute([decision], quick=True))
        # A ranker knows of no other texts, and on a server the search would take more requests.
        if self.info.task == "ranker" or (self.info.server and decision.budget):
            return explanation
        alternatives = asking.alternatives(decision, _ALTERNATIVES)
        return replace(
            explanation, alternatives=tuple(Candidate(c.text, c.probability) for c in alternatives)
        )

    def _flip(self, question: Question) -> Flip:
        # Whatever explains the decision, it is the margin that says who wins.
        plain = {name: getattr(Settings, name) for name in _NOT_FOR_A_FLIP}
        settings = replace(question.settings, **plain)
        (decision,) = asking.decide(self.backend, [replace(question, settings=settings)])
        return find_flip(decision, decision.budget or DEFAULT_BUDGET)

    def _generator(self, call: str) -> Generator:
        if not isinstance(self.backend, Generator):
            raise RatherError(
                f"{call} needs a model that writes text, and this is a {self.info.task} model. "
                "Use candidates or explain."
            )
        return self.backend

    def _only_reading(self, call: str, settings: Settings) -> None:
        unused = (name for name in vars(settings) if name not in self.backend.reads)
        _warn_unused(call, settings.changed(unused), stacklevel=4)


def _warn_unused(call: str, names: Sequence[str], stacklevel: int = 3) -> None:
    for name in names:
        warnings.warn(f"`{name}` does nothing in {call} here. Leave it out.", stacklevel=stacklevel)
