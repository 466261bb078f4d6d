"""Lists the names that the docs show. Before a release, run `python -m tests.release.surface`."""

import dataclasses
import inspect
import json
import pkgutil
import re
import tempfile
import typing
from pathlib import Path

import typer.main

import rather
import rather.latent
from rather.cli import application
from rather.core import settings
from rather.core.explanation import Candidate, Scored
from rather.core.registry import FEATURES
from rather.explorer.serve import build
from rather.features.runs.reading import COLUMNS, Run, RunRow
from rather.models.hf.loading import TASKS
from rather.operations import Operations

LISTING = Path(__file__).with_name("surface.txt")
FORMATS = {name: home for feature in FEATURES for name, home in feature.formats.items()}
# Users get these from the library, and never make them.
RETURNED = (rather.Model, Run, RunRow, Candidate, Scored, rather.Prediction)
_CONSTRUCTED = (rather.latent.Head,)
ROOT = Path(__file__).parents[2]
_DOCS = "".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
_CODE = " ".join(re.findall(r"```.*?```|`.*?`", _DOCS, re.DOTALL))
_WORDS = {*re.findall(r"\w+", _CODE), *re.findall(r"[\w-]+", _CODE)}


def shown(item):
    """Whether the docs' code has this name, or every call needs it."""
    name = re.split("[=/]", item.lstrip("*"))[0].rpartition(":")[2]
    return name in _WORDS or item.endswith("!")


def shown_field(name):
    """As an attribute, or by itself."""
    return name.islower() and bool(re.search(rf"\.{name}\b|`{name}[`(\[]", _CODE))


def parameters(function):
    """Each with its place if it has one, and its default if that is a plain value."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.VAR_POSITIONAL:
            yield "*"
        elif each.kind is each.VAR_KEYWORD:
            for options in typing.get_args(each.annotation):
                yield from sorted(options.__optional_keys__)
        elif each.name != "self":
            name = each.name if each.kind is each.KEYWORD_ONLY else f"{place}:{each.name}"
            required = each.default is each.empty
            yield name + (
                "!"
                if required
                else ""
                if each.default is None or callable(each.default)
                else default(each)
            )


def default(parameter):
    value = parameter.default
    return f"={str(value) if isinstance(value, Path) else value!r}".replace(" ", "")


def functions():
    for module in (rather, rather.study, rather.latent):
        yield module.__name__, module.__all__
        for name in module.__all__:
            if inspect.isfunction(value := getattr(module, name)) or value in _CONSTRUCTED:
                yield f"{module.__name__}.{name}()", parameters(value)


def classes(listed):
    stored = [pkgutil.resolve_name(home) for name, home in FORMATS.items() if name != "job"]
    waiting, seen = [*RETURNED, *stored], set()
    while waiting:
        kind = waiting.pop()
        waiting += typing.get_args(kind)
        if not inspect.isclass(kind) or not kind.__module__.startswith("rather.") or kind in seen:
            continue
        seen.add(kind)
        fields = (
            [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        )
        hints = typing.get_type_hints(kind)
        waiting += [hints[name] for name in fields if listed(name)]
        names = {*fields, *set(dir(kind)).difference(dir(tuple), dir(Operations))}
        names |= {"info", "labels"} if kind is rather.Model else set()
        names = sorted(name for name in names if not name.startswith("_") and listed(name))
        yield kind.__name__, names
        for name in names:
            if inspect.isfunction(method := getattr(kind, name, None)):
                yield f"{method.__qualname__}()", parameters(method)


def commands(command=None, name="rather"):
    command = command or typer.main.get_command(application())
    items, place = [], 0
    for each in command.params:
        ending = "!" if each.required else ""
        if each.param_type_name == "argument":
            items.append(f"{(place := place + 1)}:{each.name}{ending}")
        else:
            items += ["/".join([*each.opts, *each.secondary_opts]) + ending]
    yield f"$ {name}", items
    for own, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {own}")


def routes():
    model = rather.wrap(lambda texts: [0.5] * len(texts), labels=["a", "b"])
    with tempfile.TemporaryDirectory() as folder:
        rather.run(model, ["a text"], folder)
        schema = build(folder, model).openapi()
    for path, methods in schema["paths"].items():
        for method, route in methods.items():
            items = [each["name"] for each in route.get("parameters", ())]
            body = json.dumps(route.get("requestBody"))
            for name, shape in schema["components"]["schemas"].items():
                if f'/{name}"' in body:
                    items += [
                        f + "!" * (f in shape.get("required", ())) for f in shape["properties"]
                    ]
            yield f"{method.upper()} {path}", items


def choices():
    yield "options", map(default_of, dataclasses.fields(settings.Settings))
    yield "method", settings.METHODS
    yield "score", settings.SCORES
    yield "unit", settings.UNITS
    yield "erase", settings.ERASERS
    yield "task", TASKS
    for per, columns in COLUMNS.items():
        yield f"export per {per}", columns


def default_of(field):
    return field.name + ("=" if field.default is dataclasses.MISSING else default(field))


def current(listed=bool, listed_field=bool):
    parts = (
        functions(),
        sorted((n, list(i)) for n, i in classes(listed_field)),
        choices(),
        commands(),
        routes(),
    )
    surface = {name: list(filter(listed, items)) for part in parts for name, items in part}
    return {name: items for name, items in surface.items() if items}


def released():
    lines = (line.partition(" | ") for line in LISTING.read_text("utf-8").splitlines())
    return {name.removesuffix(" |"): items.split() for name, _, items in lines}


def breaks(old, new):
    """What a program written against `old` would trip over: a loss, or a new requirement."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name in old.keys() & new.keys():
        found += [f"{name} lost {item}" for item in old[name] if item not in new[name]]
        found += [f"{name} needs {i}" for i in new[name] if i.endswith("!") and i not in old[name]]
    return found


if __name__ == "__main__":
    if broken := breaks(released(), current()):
        raise SystemExit("\n".join(broken))
    lines = (f"{name} | {' '.join(items)}\n" for name, items in current(shown, shown_field).items())
    LISTING.write_text("".join(lines), "utf-8")
