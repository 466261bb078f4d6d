"""The model that a command's flags describe."""

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from rather.core.errors import RatherError
from rather.core.settings import Settings
from rather.loading import connect, load, with_label_names

if TYPE_CHECKING:
    from rather.model import Model


class Loading:
    """`given` are keywords of `load` or `connect`, and perhaps `labels` and a `template`."""

    FOR_A_SERVER = ("tokenizer", "timeout", "extra_body")

    def __init__(self, given: dict[str, Any], takes_template: bool = False) -> None:
        self.given, self._prompting = given, dict[str, Any]()
        self.labels: str | None = given.get("labels")
        # A shell has no easy way to type a line break.
        self._prompt: str | None = given.get("template", "").replace("\\n", "\n") or None
        if self._prompt and self.labels is None and not takes_template:
            raise RatherError("--template needs the words to answer with: --labels yes,no.")

    @property
    def template(self) -> str | None:
        """The prompt, unless it is a classifier's."""
        return None if self.labels else self._prompt

    def take_prompting(self, options: dict[str, Any], names: Iterable[str]) -> None:
        """With a template and labels, it is the classifier that knows how its prompt is read."""
        if self._prompt and self.labels:
            self._prompting = {name: options.pop(name) for name in names if name in options}
            Settings.of(self._prompting)

    def later(self, name: str, about_data: bool) -> Callable[[], "Model"]:
        """A function that loads it, which the library calls once the rest has been checked."""
        return functools.partial(self.load, name, about_data)

    def load(self, name: str, about_data: bool = False, **defaults: Any) -> "Model":
        """With `about_data`, --labels is about a file, and renames only LABEL_0, LABEL_1..."""
        labels = None if self.labels is None else [name.strip() for name in self.labels.split(",")]
        local = {k: v for k, v in self.given.items() if k not in ("labels", "template")}
        served = {key: local.pop(key) for key in self.FOR_A_SERVER if key in local}
        if labels and not (self._prompt or about_data):
            local["labels"] = labels
        if served and "://" not in name:
            raise RatherError(f"`{next(iter(served))}` is for a server's URL. Leave it out.")
        for key in local if served else ():
            raise RatherError(f"`{key}` is for a model that runs here. Leave it out.")
        model = connect(name, **served) if served else load(name, **defaults | local)
        if self._prompt is None or labels is None:
            return with_label_names(model, self.labels) if about_data else model
        if about_data and all("=" in label[1:] for label in labels):
            labels = list(dict.fromkeys(label.partition("=")[2].strip() for label in labels))
        return model.as_classifier(self._prompt, labels, **self._prompting)
