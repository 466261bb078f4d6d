"""Python's keywords as the flags of a command, for messages."""

import ast
import json
import shlex
from collections.abc import Sequence
from typing import Any, Unpack

import typer

from rather.cli.flags import as_command
from rather.core.errors import Spelling
from rather.core.options import Everything

# Most flags are their keyword with dashes. These are the others.
_FLAG_NAMES = {
    "foils": "foil",
    "as_classifier": "template",
    "explain_word": "word",
    "REST": "rest",
    "rather.REST": "rest",
}


def as_flags(root: Any, arguments: Sequence[str]) -> Spelling:
    """For the command that `arguments` call. A stored note may name another command's flag."""
    command = root
    for word in arguments[:2]:
        command = getattr(command, "commands", {}).get(word, command)
    known = {param.name: param for param in (*_shared(), *command.params)}
    declared = {param.name for param in command.params}

    def spell(keyword: str, source: str | None) -> str | None:
        if source in ("REST", "rather.REST"):
            return "--rest"
        parameter = known.get(keyword if keyword in declared else _FLAG_NAMES.get(keyword, keyword))
        return None if parameter is None else _typed(parameter, source)

    return spell


def _shared() -> list[Any]:
    def every_option(model: str, **options: Unpack[Everything]) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(as_command(every_option, None))
    return [flag for flag in typer.main.get_command(app).params if flag.param_type_name == "option"]


def _typed(parameter: Any, source: str | None) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    flag: str = parameter.opts[0]
    if source is None:
        return flag
    try:
        value = ast.literal_eval(source)
    except (ValueError, SyntaxError):
        return f"{flag} {source}"  # a placeholder, such as NAME
    if parameter.is_flag:
        return flag if value else next(iter(parameter.secondary_opts), f"no {flag}")
    if value is None:
        return f"no {flag}"
    if isinstance(value, dict) and parameter.name != "labels":
        words = [json.dumps(value, ensure_ascii=False)]
    elif isinstance(value, dict):
        words = [",".join(f"{key}={setting}" for key, setting in value.items())]
    else:
        words = [str(part) for part in (value if isinstance(value, list | tuple) else [value])]
        words = words if parameter.multiple else [",".join(words)]
    return " ".join(f"{flag}{'=' if w.startswith('-') else ' '}{shlex.quote(w)}" for w in words)
