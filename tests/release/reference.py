"""Writes the reference's table of options: `python -m tests.release.reference`."""

import re
from pathlib import Path

from rather.core.options import Options, choices_of, fields_of

PAGE = Path(__file__).parents[2] / "docs/reference.md"
HEADER = "| Option | Default | Meaning |\n|---|---|---|\n"


def row(name, field):
    choices = ", ".join(f"`{choice}`" for choice in choices_of(field.annotation))
    default = "" if field.default in (None, {}) else f"`{field.default}`"
    return f"| `{name}` | {default} | {field.description}{choices and f' One of {choices}.'} |\n"


def current():
    table = HEADER + "".join(row(*option) for option in fields_of(Options).items())
    first_table = rf"{re.escape(HEADER)}(\|.*\n)*"
    return re.sub(first_table, lambda _: table, PAGE.read_text("utf-8"), count=1)


if __name__ == "__main__":
    PAGE.write_text(current(), "utf-8")
