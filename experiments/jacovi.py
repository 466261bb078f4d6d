"""What the reproductions of Jacovi et al. (2021) share. docs/jacovi.md has the results."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from rather.core.result import Result
from rather.tables import read_table


def arguments(about: str | None, parts: Any = (), **defaults: Any) -> argparse.Namespace:
    """--data, --out, an option for each of `defaults`, and which of the `parts` to run."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("--data", type=Path, help="a folder of data sets; default: download")
    parser.add_argument("--out", type=Path, default=Path("out/jacovi"))
    if parts:
        usual = defaults.pop("only", list(parts))
        parser.add_argument("--only", nargs="+", choices=list(parts), default=usual)
    for name, value in defaults.items():
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=type(value), default=value, help=f"default: {value}")
    return parser.parse_args()


def shuffled_rows(path: Path | str) -> list[dict[str, Any]]:
    """In a fixed random order, so that the first n are a sample of any larger n."""
    rows = [dict(row.cells) for row in read_table(path) if not row.problem]
    return [rows[n] for n in np.random.default_rng(0).permutation(len(rows))]


def report(result: Result, stem: Path) -> None:
    for suffix in (".json", ".html"):
        result.save(stem.with_suffix(suffix))
    print(f"\n== {stem} ==\n{result}", flush=True)
