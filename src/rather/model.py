"""`Model`, which `load`, `wrap` and `connect` return: what users ask of one."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np

from rather.citing import cite as citing
from rather.citing.citation import Citation
from rather.citing.documents import MAX_NEW_TOKENS, Documents, Template, checked_template
from rather.core import progress
from rather.core.errors import RatherError, attempts
from rather.core.explanation import Candidate, Explanation, Flip, Prediction
from rather.core.foil_matrix import FoilMatrix
from rather.core.formats import PathLike
from rather.core.options import (
    DocumentOptions,
    ExplainingDocuments,
    Flipping,
    Options,
    Prompting,
    Reading,
    ReadingDocuments,
    at_least,
    only,
    takes_options,
)
from rather.core.outcomes import Fact, Foil, checked_foils
from rather.core.question import WINDOW, Input, Question
from rather.core.settings import Settings
from rather.methods.ranking import Ranked
from rather.models.prompted import Prompted
from rather.operations import Operations
from rather.tables.documents import read_documents


class Model(Operations):
    """A text model that can be asked "why this, rather than that?". See `load` and `wrap`."""

    def __repr__(self) -> str:
        return f"<rather.Model: {self.info.name} ({self.info.task})>"

    @takes_options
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
        """
        asked = only(Options, options)
        if not self.capabilities.ranks and documents is None:
            _warn_unused("explain", options.keys() - asked)
            return self.explain_question(Question.of(input, fact, foil, prefix, **asked))
        query = Question.of(input, prefix=prefix, **asked)
        ranking = self.ranking(query, documents, only(DocumentOptions, options))
        return ranking.named(self.explain_question(ranking.question(fact, foil)))

    @takes_options
    def rank(
        self, query: Input, documents: Any, **options: Unpack[ReadingDocuments]
    ) -> list[Ranked]:
        """A ranker's order of documents, best first. Each has a `name`, a `score` and a `text`.

        Args:
            query: A text or chat messages.
            documents: A list of them, a table, or the path of a file or a folder: see docs/data.md.
        """
        files, reading = only(DocumentOptions, options), self._reading("rank", options)
        ranking = self.ranking(
            Question.of(query, **reading), read_documents(documents, **files), files
        )
        for warning in ranking.warnings:
            warnings.warn(warning, stacklevel=3)
        return ranking.documents

    @takes_options
    def explain_many(
        self, questions: Iterable[Mapping[str, Any] | Input], **options: Unpack[Options]
    ) -> Iterator[Explanation]:
        """Explain each question, lazily and in order, in shared batches.

        Args:
            questions: Each is an input, or a dict of `input` and `explain`'s other arguments.
        """
        if isinstance(questions, str | Mapping) or not isinstance(questions, Iterable):
            raise RatherError("explain_many takes a list of questions. For one, use explain.")
        Settings.of(options)  # a bad option is everyone's fault, and is refused at once
        asked = (_question(question, options) for question in questions)
        answers = attempts(lambda some: self.explain_questions(some, quick=True), asked, WINDOW)

        def checked_answers() -> Iterator[Explanation]:
            for number, answer in enumerate(answers):
                if isinstance(answer, RatherError):
                    raise RatherError(f"Question {number}: {answer}") from answer
                yield answer

        return checked_answers()

    @takes_options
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
        """
        question = Question.of(input, fact, None, prefix, **options)
        return self.explain_against(question, None if foils is None else checked_foils(foils), True)

    @takes_options
    def flip(
        self,
        input: Input,
        fact: Fact | None = None,
        foil: Foil | None = None,
        *,
        prefix: str | None = None,
        **options: Unpack[Flipping],
    ) -> Flip:
        """Find a small set of words whose erasure makes the foil win, within `budget` passes.

        Args:
            input: A text, a tuple of two texts, or chat messages.
            fact: By default, the model's top choice.
            foil: By default, the strongest other choice.
            prefix: The output so far.
        """
        if not self.capabilities.ranks:
            return self.flip_question(Question.of(input, fact, foil, prefix, **options))
        ranking = self.ranking(Question.of(input, prefix=prefix, **options), None, {})
        return self.flip_question(ranking.question(fact, foil))

    @takes_options
    def predict(self, inputs: Iterable[Input], **options: Unpack[Reading]) -> Prediction:
        """A classifier's probabilities, computed in batches.

        Args:
            inputs: Texts, or tuples of two texts.
        """
        classifier = self.classifier("predict")
        if isinstance(inputs, str | Mapping) or not isinstance(inputs, Iterable):
            raise RatherError("predict takes a list of inputs, such as [text].")
        self._reading("predict", options)
        listed, encoded = list(inputs), []
        for number, input in enumerate(listed):
            try:
                encoded.append(self.read(Question.of(input, **options)))
            except RatherError as error:
                where = f"Input {number}: " if len(listed) > 1 else ""
                raise type(error)(f"{where}{error}") from None
        progress.expect(len(encoded))
        table = np.exp(classifier.log_probabilities(encoded)).reshape(-1, len(self.labels))
        return Prediction(self.labels, table, tuple(self.warnings(encoded)))

    @takes_options
    def candidates(
        self, input: Input, count: int = 5, *, prefix: str | None = None, **options: Unpack[Reading]
    ) -> list[Candidate]:
        """The likeliest labels or whole next words, best first. Each can be a fact or a foil.

        Args:
            input: A text, a tuple of two texts, or chat messages.
            count: How many to list.
            prefix: The output so far.
        """
        question = Question.of(input, prefix=prefix, **self._reading("candidates", options))
        (choices,) = self.choices([question], at_least(1, "count", count))
        return [Candidate(choice.text, choice.probability) for choice in choices]

    @takes_options
    def generate(
        self,
        input: Input,
        max_new_tokens: int = 40,
        *,
        prefix: str | None = None,
        **options: Unpack[Reading],
    ) -> str:
        """What the model writes next, greedily, up to its end token.

        Args:
            input: A text or chat messages.
            max_new_tokens: The most tokens to write.
            prefix: The output so far.
        """
        question = Question.of(input, prefix=prefix, **self._reading("generate", options))
        most = at_least(1, "max_new_tokens", max_new_tokens)
        return self.writer("generate").generate(question, most).text

    @takes_options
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
        """
        question = Question.of(input, None, foil, prefix, **options)
        return self.explain_question(self.writer("explain_word").about_word(question, answer, word))

    @takes_options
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
        max_new_tokens: int | None = MAX_NEW_TOKENS,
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
        """
        writer, shelf = (
            self.writer("cite"),
            read_documents(documents, **only(DocumentOptions, options)),
        )
        unit, longest = (
            unit or "sentence",
            MAX_NEW_TOKENS if max_new_tokens is None else max_new_tokens,
        )
        given = Documents(question, shelf.documents, unit)
        for name, text in (("answer", answer), ("foil", foil)):
            if text is not None and (not isinstance(text, str) or not text.strip()):
                raise RatherError(f"The `{name}` must be a text. Give one, or leave it out.")
        citation = citing.cite(
            writer,
            given,
            answer,
            foil,
            template=None if template is None else checked_template(template),
            unit=unit,
            budget=None if budget is None else at_least(3, "budget", budget),
            max_new_tokens=at_least(1, "max_new_tokens", longest),
            options=self._reading("cite", options),
        )
        return replace(citation, warnings=(*shelf.warnings, *citation.warnings))

    @takes_options
    def as_classifier(
        self,
        template: str,
        labels: Sequence[str] | Mapping[str, Fact],
        **options: Unpack[Prompting],
    ) -> "Model":
        """This language model as a classifier. Probabilities are given that it writes a label.

        Args:
            template: The prompt, with `{text}` (and `{text_pair}`) where the input goes.
            labels: The words that it may answer with, or a dict from each label to its word or
                `any_of` group.
        """
        return Model(Prompted(self.writer("as_classifier"), template, labels, options))

    def _reading(self, call: str, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that say how an input is read. A result with no warnings of its own needs this."""
        reading = only(Reading, options)
        unread = reading.keys() - self.capabilities.reads
        _warn_unused(call, Settings.of(reading).changed(unread), stacklevel=5)
        return reading


def _warn_unused(call: str, names: Iterable[str], stacklevel: int = 4) -> None:
    for name in names:
        warnings.warn(f"`{name}` does nothing in {call} here. Leave it out.", stacklevel=stacklevel)


def _question(given: object, options: Mapping[str, Any]) -> Question | RatherError:
    arguments = given if isinstance(given, Mapping) and "role" not in given else {"input": given}
    if "input" not in arguments:
        return RatherError(
            'Each question needs an input: {"input": ..., "fact": ..., "foil": ...}.'
        )
    try:
        return Question.of(**{**options, **{str(name): value for name, value in arguments.items()}})
    except RatherError as error:
        return error
