"""What a classifier answers for many inputs."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from rather.core.errors import require
from rather.core.formats import Array

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Prediction:
    """`probabilities` has a row for each input, and a column for each of `labels`."""

    labels: tuple[str, ...]
    probabilities: Array
    warnings: tuple[str, ...] = ()

    @property
    def predicted(self) -> list[str]:
        """Each input's likeliest label."""
        return [self.labels[n] for n in self.probabilities.argmax(1)]

    def to_frame(self) -> "DataFrame":
        """A row for each input: its predicted label, then each label's probability."""
        frame = require("pandas", "pandas").DataFrame(self.probabilities, columns=self.labels)
        frame.insert(0, "predicted", self.predicted, allow_duplicates=True)
        return cast("DataFrame", frame)

    def _repr_html_(self) -> str:
        def row(tag: str, *cells: object) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(str(c))}</{tag}>' for c in cells)}</tr>"

        first = zip(self.predicted, self.probabilities[:_SHOWN], strict=False)
        rows = [row("td", n, top, *(f"{p:.3f}" for p in ps)) for n, (top, ps) in enumerate(first)]
        more = len(self.probabilities) - len(rows)
        texts = [*([f"and {more:,} more"] if more else []), *self.warnings]
        below = "".join(f"<p>{html.escape(text)}</p>" for text in texts)
        return f"<table>{row('th', '', 'predicted', *self.labels)}{''.join(rows)}</table>{below}"
