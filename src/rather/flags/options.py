"""Options that several commands share, so that each has one name and one help text."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from rather.core.errors import RatherError
from rather.core.settings import ERASERS, METHODS, READING, SCORES, UNITS, Settings

if TYPE_CHECKING:
    from rather.model import Model, Task

ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="A Hugging Face name, a folder, or a server's URL.")
]


def option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **more)


_model = functools.partial(option, "Model")
_reading = functools.partial(option, "Reading the input")
_method = functools.partial(option, "Method")
_output = functools.partial(option, "Output")
_FOR_A_SERVER = ("tokenizer", "timeout", "extra_body")
_FOR_HERE = ("task", "device", "device_map", "dtype", "revision", "batch_tokens")


@dataclass(frozen=True)
class Group:
    """Options that go together. A command takes them all as one parameter."""

    def given(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        return {f.name: v for f in fields(self) if (v := getattr(self, f.name)) != f.default}

    def options(self) -> dict[str, Any]:
        """The keywords for the library, which warns of any that it cannot use."""
        return {k: index_or_name(v) if k == "segment" else v for k, v in self.given().items()}


@dataclass(frozen=True)
class Loading(Group):
    """Which model, and how it reads its input."""

    task: Annotated[
        str | None, _model("Such as ranker or multi-label. Default: from the checkpoint.")
    ] = None
    device: Annotated[str | None, _model("cpu, cuda or mps. Default: the best here.")] = None
    device_map: Annotated[str | None, _model("auto spreads the model over all GPUs.")] = None
    dtype: Annotated[str | None, _model("float32, bfloat16 or float16.")] = None
    revision: Annotated[str | None, _model("A branch, tag or commit.")] = None
    labels: Annotated[str | None, _model("Names for the labels 0, 1, 2…, as a,b,c.")] = None
    template: Annotated[
        str | None,
        _model(
            "A prompt: with {text}, to classify by --labels; or with {documents} and {question}."
        ),
    ] = None
    tokenizer: Annotated[str | None, _model("With a URL: use this in place of its own.")] = None
    timeout: Annotated[
        float | None, _model("With a URL: seconds to wait for one reply. Default: 300.")
    ] = None
    extra_body: Annotated[str | None, _model("With a URL: JSON to add to each request.")] = None
    batch_tokens: Annotated[int | None, _model("Tokens in one batch; bounds memory.")] = None
    trust_remote_code: Annotated[
        bool, _model("Run the checkpoint's own code.", "--trust-remote-code")
    ] = False

    chat: Annotated[bool, _reading("Send the text as a user's chat message.", "--chat")] = False
    system: Annotated[str | None, _reading("A system message. Implies --chat.")] = None
    chat_options: Annotated[
        str | None, _reading('JSON for the chat template: {"enable_thinking": false}.')
    ] = None
    bos: Annotated[bool, _reading("Add a start token if there is none.", "--bos")] = False
    exact: Annotated[bool, _reading("Add and move no spaces.", "--exact")] = False
    truncate: Annotated[bool, _reading("Cut text that is too long.", "--truncate")] = False
    source_language: Annotated[str | None, _reading("A translator's code, such as eng_Latn.")] = (
        None
    )
    target_language: Annotated[str | None, _reading("The same, for its output.")] = None
    at: Annotated[str | None, _reading("For a tagger: the word, or its number from 0.")] = None
    tie_shared: Annotated[bool, _reading("For a ranker: erase shared words from both.")] = True

    def __post_init__(self) -> None:
        if self.template is not None and self.labels is None and "{documents}" not in self.template:
            raise RatherError("--template needs the words to answer with: --labels yes,no.")
        if self.tokenizer and self.labels and not self.template:
            raise RatherError("A server's model has no labels. Add --template, or leave them out.")
        Settings.of(self._reading())

    def load(self, name: str, *, for_data: bool = False) -> "Model":
        """With `for_data`, --labels is about a file, and renames only LABEL_0, LABEL_1..."""
        from rather.model import connect, load, with_label_names

        labels = None if self.labels is None else [each.strip() for each in self.labels.split(",")]
        model = (
            connect(name, **connecting)
            if (connecting := self._connecting(name))
            else load(
                name,
                task=cast("Task | None", self.task),
                device=self.device,
                device_map=self.device_map,
                dtype=self.dtype,
                revision=self.revision,
                labels=labels if self.template is None and not for_data else None,
                batch_tokens=self.batch_tokens,
                trust_remote_code=self.trust_remote_code,
            )
        )
        if self.template is None or labels is None:
            return with_label_names(model, self.labels) if for_data else model
        if for_data and all("=" in each[1:] for each in labels):
            labels = list(dict.fromkeys(each.partition("=")[2].strip() for each in labels))
        prompting = {k: v for k, v in self._reading().items() if k != "truncate"}
        return model.as_classifier(self.prompt, labels, **prompting)

    @property
    def prompt(self) -> str:
        # A shell has no easy way to type a line break.
        return (self.template or "").replace("\\n", "\n")

    def later(self, name: str, *, for_data: bool = True) -> Callable[[], "Model"]:
        """A function that loads it, which the library calls once the rest has been checked."""
        return functools.partial(self.load, name, for_data=for_data)

    def options(self) -> dict[str, Any]:
        """How each question is read. With a template, the classifier itself knows most of that."""
        reading, classifying = self._reading(), self.template and self.labels
        return {k: v for k, v in reading.items() if k == "truncate" or not classifying}

    def _connecting(self, name: str) -> dict[str, Any]:
        given = self.given()
        connecting = {key: given[key] for key in _FOR_A_SERVER if key in given}
        if connecting and "://" not in name:
            raise RatherError(f"`{next(iter(connecting))}` is for a server's URL. Leave it out.")
        for key in (key for key in _FOR_HERE if connecting and key in given):
            raise RatherError(f"`{key}` is for a model that runs here. Leave it out.")
        if self.extra_body is not None:
            try:
                connecting["extra_body"] = json.loads(self.extra_body)
            except ValueError:
                raise RatherError("""--extra-body must be JSON: '{"seed": 1}'.""") from None
        return connecting

    def _reading(self) -> dict[str, Any]:
        reading = {name: value for name, value in self.given().items() if name in READING}
        if "at" in reading:
            reading["at"] = index_or_name(self.at)
        if "chat_options" in reading:
            try:
                reading["chat_options"] = json.loads(self.chat_options or "{}")
            except ValueError:
                raise RatherError("""--chat-options must be JSON: '{"name": false}'.""") from None
        return reading


@dataclass(frozen=True)
class Explaining(Group):
    """How scores are computed."""

    method: Annotated[str, _method(", ".join(METHODS) + ".")] = Settings.method
    score: Annotated[str, _method(", ".join(SCORES) + ".")] = Settings.score
    contrastive: Annotated[bool, _method("Against the foil, or the fact alone.")] = True
    unit: Annotated[str | None, _method(", ".join(UNITS) + " or document. Default: word.")] = None
    ngrams: Annotated[int, _method("2 adds bigrams.")] = Settings.ngrams
    segment: Annotated[
        str | None, _method("Score only this: text, text_pair, prefix, a role or an index.")
    ] = None
    erase: Annotated[str | None, _method(", ".join(ERASERS) + ". Default: by model.")] = None
    budget: Annotated[int | None, _method("Most model passes; goes coarse to fine.")] = None
    steps: Annotated[int, _method("Points on the path of integrated gradients.")] = Settings.steps

    def __post_init__(self) -> None:
        # A typo should not wait for torch to be imported. Only a run that cites has documents.
        Settings.of(self.options() | ({"unit": None} if self.unit == "document" else {}))


@dataclass(frozen=True)
class Output:
    """Where a result goes."""

    json: Annotated[bool, _output("Print JSON that `rather show` reopens.", "--json")] = False
    html: Annotated[Path | None, _output("Also write one offline page.")] = None
    plot: Annotated[Path | None, _output("Also write a .png, .svg or .pdf figure.")] = None


@dataclass(frozen=True)
class OutputWithoutFigure(Output):
    """The same, for a result that has no figure."""

    plot: Annotated[Path | None, typer.Option(hidden=True)] = None

    def __post_init__(self) -> None:
        if self.plot:
            raise RatherError("This result has no figure. Use --html, and leave --plot out.")


def index_or_name(segment: str | None) -> int | str | None:
    return int(segment) if segment and segment.removeprefix("-").isdecimal() else segment
