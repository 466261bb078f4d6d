"""A sentence-transformers model: the library loads it, and runs all that follows its transformer.

Only the tokenising is done here, to trace each token to its text. A trial checks it against the
library's: a guess would give plausible numbers for another model.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rather.core.errors import RatherError, first_line, require
from rather.core.question import Question
from rather.models.hf.engine import limits, quantised
from rather.models.hf.engine.borrowing import borrowed, override, stand_in
from rather.models.hf.hub import optional_file, quiet
from rather.models.hf.tokenizer import HfTokenizer
from rather.models.text import chat
from rather.models.text.encoding import Encoded, Piece, encode, whole

MODULES = "modules.json"
EMBEDDER, CROSS_ENCODER = "SentenceTransformer", "CrossEncoder"
# The kinds of row: an embedder reads the first two apart, and a cross-encoder reads a pair.
QUERY, DOCUMENT, PAIR = "query", "document", "pair"
_RETRIEVAL_PROMPTS = (QUERY, DOCUMENT, "passage", "corpus")
_OWN_HEADS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")
# What the library's tokenising tells its modules, besides the tokens.
_HINTS = ("modality", "prompt_length", "logits_to_keep")
_SAMPLE = ("It is a good day", "Go out, then.")
# A model that names no length limit is tried with so many words.
_LONG = 1 << 15


def kind_at(name: str, revision: str | None) -> str | None:
    """The class of the library that saved this checkpoint, if one did."""
    if not optional_file(name, MODULES, revision):
        return None
    settings = _read(name, "config_sentence_transformers.json", revision)
    kind: str = settings.get("model_type", EMBEDDER)
    classes = _read(name, "config.json", revision).get("architectures") or ()
    # A model that was tuned in an embedder's folder has a head of its own.
    tuned = kind == EMBEDDER and any(architecture.endswith(_OWN_HEADS) for architecture in classes)
    return None if tuned else kind


def is_from_the_library(model: object) -> bool:
    homes = (kind.__module__ for kind in type(model).__mro__)
    return any(home.startswith("sentence_transformers.") for home in homes)


def load(name: str, kind: str, source: Mapping[str, Any], placing: Mapping[str, Any]) -> Any:
    """On the CPU, unless `placing` has a `device_map`."""
    if kind not in (EMBEDDER, CROSS_ENCODER):
        raise _beyond(name, f"is a {kind}")
    loader = getattr(_library(), kind)
    _refuse_pickles(name, source["revision"])
    try:
        return loader(
            name,
            device=None if placing["device_map"] else "cpu",
            model_kwargs={"use_safetensors": True, **placing},
            # Otherwise it sends the name to the hub, even a folder's, for a card that no one reads.
            model_card_data=loader.model_card_data_class(local_files_only=True),
            **source,
        )
    except (TypeError, KeyError) as error:
        raise RatherError(
            f"A module of {name} lacks its settings: {first_line(error)}. Copy the whole "
            "checkpoint, with its subfolders."
        ) from error


class Layout:
    """How `library`, a SentenceTransformer or a CrossEncoder, reads and scores its texts."""

    def __init__(self, library: Any) -> None:
        self.library, kind = library, getattr(library, "model_type", None)
        self._name = type(library).__name__
        if kind is None:
            raise RatherError("Give a model of sentence-transformers 6. Upgrade that library.")
        if kind not in (EMBEDDER, CROSS_ENCODER):
            raise _beyond("This model", f"is a {kind}")
        first = self._first = library[0]
        if type(first) is not _library().base.modules.Transformer:
            raise _beyond(f"This {kind}", f"starts with a {type(first).__name__} module")
        if first.backend != "torch" or first.tokenizer is None:
            raise _beyond(f"This {kind}", "is no text model in PyTorch")
        self.model, self.tokenizer, self.embeds = first.model, first.tokenizer, kind == EMBEDDER
        self.prompts = self._prompts()
        # Whether the transformer ends in the layer that gives the scores.
        self.has_head = first.transformer_task != "feature-extraction"
        self._chats = "message" in first.modality_config
        self._hints: dict[str, dict[str, Any]] = {}
        self.limits: dict[str, int | None] = {}
        for role in self.prompts:
            self._try(role)

    @property
    def is_plain_classifier(self) -> bool:
        """Whether it adds nothing to its transformer."""
        classifies = self._first.transformer_task == "sequence-classification"
        return classifies and len(self.library) == 1 and not (self._chats or self.prompts[PAIR])

    @property
    def warnings(self) -> tuple[str, ...]:
        saved = self.library.prompts
        return tuple(
            f"The model's {name!r} prompt is left out, as `encode_document` leaves it out. "
            "If your search uses it, write it before your texts."
            for name in _RETRIEVAL_PROMPTS[2:]
            if self.embeds and saved.get(name) and not self.prompts[DOCUMENT]
        )

    def row(
        self, tokenizer: HfTokenizer, question: Question, role: str, segments: Sequence[int]
    ) -> Encoded:
        """These segments as the library reads them, whatever their length."""
        texts = [[whole(question, n)] for n in segments]
        if not self._chats:
            return encode(tokenizer, question, [[Piece(self.prompts[role]), *texts[0]], *texts[1:]])
        # As a finished chat, after which no reply is opened. The template gets the real roles.
        messages = [{"role": "assistant"}] * len(texts)
        template = _Template(self._first, role, self.prompts[role])
        pieces, warnings = chat.render(template, messages, texts, {})
        return encode(tokenizer, question, [pieces], specials=False).warn(*warnings)

    def outputs(self, given: Mapping[str, Any]) -> Tensor:
        """Each row's scores; or its vector as a query, followed by its vector as a document."""
        first, name = self._first, self._first.module_output_name
        later = [weight for module in list(self.library)[1:] for weight in module.parameters()]
        with borrowed(self.library) as undo:
            features = stand_in(first)({**given, **next(iter(self._hints.values()))})
            states = {name: features[name].to(later[0].dtype if later else torch.float32)}
            kept = {key: value for key, value in features.items() if key not in _HINTS} | states
            override(undo, first, lambda features, **_: features)
            ends = [
                stand_in(self.library)(kept | hints, **_task(role))
                for role, hints in self._hints.items()
            ]
        if not self.embeds:
            return torch.as_tensor(ends[0]["scores"]).reshape(len(given["input_ids"]), -1)
        size = self.library.truncate_dim
        return torch.cat([end["sentence_embedding"][:, :size] for end in ends], dim=-1)

    def facts(self) -> list[object]:
        """All that decides its scores, but for the transformer and its tokenizer."""
        later, weights = list(self.library)[1:], hashlib.sha256()
        states = (state for module in later for state in module.state_dict().values())
        for weight in (weight for state in states for weight in quantised.unpacked(state)):
            weights.update(weight.detach().cpu().double().numpy().tobytes())
        names = ("similarity_fn_name", "truncate_dim") if self.embeds else ()
        return [
            *(self.prompts, self.limits, self._chats, self._first.processing_kwargs),
            *(getattr(self.library, name) for name in names),
            *map(repr, later),
            weights.hexdigest(),
        ]

    def _prompts(self) -> dict[str, str]:
        """Those of `encode_query` and `encode_document`; without any, that of `encode`."""
        saved = self.library.prompts
        default = saved.get(self.library.default_prompt_name) or ""
        if not self.embeds:
            return {PAIR: default}
        if not any(map(saved.get, _RETRIEVAL_PROMPTS)):
            return {QUERY: default, DOCUMENT: default}
        document = next((saved[name] for name in _RETRIEVAL_PROMPTS[1:] if name in saved), default)
        return {QUERY: saved.get(QUERY, default) or "", DOCUMENT: document or ""}

    def _try(self, role: str) -> None:
        """Compare a sample's tokens with the library's, and see where it cuts a long text."""

        def read(*texts: str) -> tuple[list[int], dict[str, Any]]:
            input = texts if role == PAIR else texts[-1]
            try:
                with quiet():
                    features = self._first.preprocess([input], self.prompts[role], **_task(role))
            except ValueError as error:
                raise RatherError(
                    f"This {self._name} reads no text: {first_line(error)}."
                ) from error
            ids = features["input_ids"]
            seen = features.get("attention_mask", torch.ones_like(ids)).bool()
            return ids[seen].tolist(), {key: features[key] for key in _HINTS if key in features}

        room = limits.row_limit(self.model, self.tokenizer)
        size = len(read(_SAMPLE[0], "a " * (room or _LONG))[0])
        self.limits[role] = min(size, room) if room else size if size < _LONG else None
        ids, self._hints[role] = read(*_SAMPLE)
        segments = (0, 1) if role == PAIR else (1,)
        row = self.row(HfTokenizer(self.tokenizer), Question.of(_SAMPLE), role, segments)
        if list(row.ids) != ids and len(row.ids) <= size:
            raise _beyond(f"This {self._name}", "tokenises its texts in a way of its own")


class _Template(HfTokenizer):
    """Renders the contents of messages with the roles, prompt and options that the library uses."""

    def __init__(self, transformer: Any, role: str, prompt: str) -> None:
        super().__init__(transformer.tokenizer)
        self._transformer, self._role, self._prompt = transformer, role, prompt

    def render(self, messages: Sequence[Mapping[str, Any]], options: Mapping[str, Any]) -> str:
        roles = (QUERY, DOCUMENT) if self._role == PAIR else ("user",)
        said = [{**message, "role": role} for message, role in zip(messages, roles, strict=True)]
        prompt = [{"role": "system", "content": self._prompt}] if self._prompt else []
        transformer = self._transformer
        return str(
            transformer.processor.apply_chat_template(
                transformer.input_formatter.normalize_messages([*prompt, *said]),
                tokenize=False,
                **_task(self._role) | transformer.processing_kwargs.get("chat_template", {}),
            )
        )


def _library() -> Any:
    return require("sentence_transformers", "sentence-transformers")


def _task(role: str) -> dict[str, str]:
    return {} if role == PAIR else {"task": role}


def _refuse_pickles(name: str, revision: str | None) -> None:
    """The library goes on to a pickle where a module has no safetensors."""
    folders = [module["path"] for module in _read(name, MODULES, revision)]
    for folder in folders:
        routed = _read(name, (Path(folder) / "router_config.json").as_posix(), revision)
        folders += [f"{folder}/{inner}".lstrip("/") for inner in routed.get("types", ())]
        weights = [("adapter_model.bin", "adapter_model.safetensors")]
        weights += [("pytorch_model.bin", "model.safetensors")] if folder else []
        for pair in weights:
            pickled, safe = ((Path(folder) / file).as_posix() for file in pair)
            if not optional_file(name, safe, revision) and optional_file(name, pickled, revision):
                raise RatherError(
                    f"{name} keeps {pickled} as a pickle, which rather does not open. If you "
                    "trust it, load it with sentence-transformers, then use rather.wrap."
                )


def _read(name: str, file: str, revision: str | None) -> Any:
    path = optional_file(name, file, revision)
    return json.loads(Path(path).read_text("utf-8")) if path else {}


def _beyond(model: str, what: str) -> RatherError:
    return RatherError(
        f"{model} {what}, which rather cannot look into. Wrap a function that scores "
        "(query, text) pairs with sentence-transformers, with `task='ranker'`."
    )
