"""Reads a run's folder back, a part at a time. It needs no model."""

import warnings
from collections.abc import Iterator

from rather.core.citation import Citation
from rather.core.errors import RatherError, unknown
from rather.core.explanation import Explanation
from rather.core.formats import PathLike
from rather.core.result import Displayed
from rather.features.runs.result import RunSummary
from rather.features.runs.rows import COLUMNS, RunRow, columns
from rather.features.runs.summary import summarise
from rather.jobs import Folder
from rather.tables.export import export

KIND = "run"


def read_run(path: PathLike, *, partial: bool = False) -> "Run":
    """Open a run. Loop over it for the explanations, in input order.

    Args:
        path: A folder that `run` wrote; or one that `errors` wrote, where only mistakes are
            explained.
        partial: Accept an unfinished run, for the rows that are done.
    """
    return Run(path, partial=partial)


class Run(Displayed):
    """The results of `rather.run`. Each loop reads them from disk again."""

    def __init__(self, path: PathLike, *, partial: bool = False) -> None:
        kind = "errors" if Folder(path).manifest.kind == "errors" else KIND
        self._folder, self._partial = Folder(path, kind), partial
        self._folder.readable(partial)

    def __repr__(self) -> str:
        done, size = self._folder.done(), self._folder.manifest.size
        return f"<Run in {self._folder.path}: {done:,} of {size:,} rows done>"

    def __iter__(self) -> Iterator[Explanation | Citation]:
        """The explanations or citations. A bad row has none: `rows` pairs them with the data."""
        warned = False
        for row in self.rows():
            if row.explanation is not None:
                yield row.citation or row.explanation
            elif row.problem and not warned:
                warned = True
                message = f"Bad rows are skipped, from line {row.line} on. Run.rows() has them all."
                warnings.warn(message, stacklevel=2)

    @property
    def notes(self) -> tuple[str, ...]:
        """Every guess that was made in reading the data."""
        return tuple(self._folder.manifest.about.get("notes", ()))

    def rows(self) -> Iterator[RunRow]:
        """Every row of the data, bad ones included."""
        return map(RunRow.of, self._folder.records(partial=self._partial))

    def explanation(self, line: int) -> Explanation | Citation:
        """The explanation or citation of the row that starts on this line of the data."""
        for record in self._folder.records(partial=self._partial):
            if record["line"] == line:
                row = RunRow.of(record)
                if row.problem:
                    raise RatherError(f"Line {line} is a bad row. {row.problem}")
                if row.explanation is None:
                    raise RatherError(f"Line {line} is no mistake. Give a line from mistakes.csv.")
                return row.citation or row.explanation
            if record["line"] > line:
                raise RatherError(f"No finished row starts on line {line}. Try {record['line']}.")
        raise RatherError(f"The finished rows end before line {line}. Give an earlier one.")

    def summary(self, *, brief: bool = False) -> RunSummary:
        """Counts, bad rows and warnings; unless `brief`, also the commonest facts and foils."""
        if self._folder.manifest.kind != KIND:
            raise RatherError("An errors folder has a report instead. See it with `rather show`.")
        return summarise(self._folder, self._partial, brief)

    def export(self, path: PathLike, *, per: str = "row") -> None:
        """Write a .csv, .jsonl or .parquet table, with a line `per` "row" or "unit"."""
        if per not in COLUMNS:
            raise unknown("value of per", per, COLUMNS)
        served = bool(self._folder.manifest.model.server)
        export(path, columns(per, served), (flat for row in self.rows() for flat in row.flat(per)))
