"""What every result can do: show itself in a terminal, a notebook, a page, a figure or a table."""

from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rather.core.formats import PathLike, Stored, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

_FIGURES = (".png", ".svg", ".pdf")


def _render() -> ModuleType:
    # Late, because the displays are built on the result types.
    import rather.render

    return rather.render


class Result(Stored):
    """A stored value with displays. `rather.render` registers them by type."""

    def to_html(self) -> str:
        """One self-contained page that loads nothing from the network."""
        return str(_render().page(self))

    def to_frame(self) -> "DataFrame":
        """The numbers as a pandas DataFrame."""
        frame: DataFrame = _render().frame(self)
        return frame

    def plot(self) -> "Figure":
        """A matplotlib figure."""
        figure: Figure = _render().figure(self)
        return figure

    def save(self, path: PathLike) -> None:
        """Write a page (.html), a figure (.png, .svg, .pdf), or else JSON for `rather.read`."""
        suffix = Path(path).suffix.lower()
        if suffix in (".html", ".htm"):
            with replacing(path) as scratch:
                scratch.write_text(self.to_html(), "utf-8")
        elif suffix in _FIGURES:
            with replacing(path) as scratch:
                _render().save_figure(self.plot(), scratch)
        else:
            super().save(path)

    def __rich__(self) -> "RenderableType":
        view: Any = _render().terminal(self)
        return view  # type: ignore[no-any-return]

    def __str__(self) -> str:
        return str(_render().plain_text(self))

    def _repr_html_(self) -> str:
        return str(_render().fragment(self))
