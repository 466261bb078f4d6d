"""The one kind of map on hidden states. It is low-rank, so no d × d matrix is ever formed."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rather.core.errors import RatherError
from rather.core.formats import Array, Stored


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AffineMap(Stored):
    """Finds the part (h − centre) · readᵀ · write of a state h, and removes it or keeps it alone.

    `read` and `write` are [rank, d]. With no `write` the map is orthogonal: it writes as it reads.
    """

    FORMAT: ClassVar[str] = "affine-map"

    method: str
    centre: Array
    read: Array
    write: Array | None = None
    keep: bool = False
    # A digest of the last layer whose states it was fitted to, where that is known.
    model: str | None = None

    def __post_init__(self) -> None:
        if (
            self.read.ndim != 2
            or self.centre.shape != self.read.shape[1:]
            or (self.write is not None and self.write.shape != self.read.shape)
        ):
            raise ValueError("the map's arrays do not fit together")

    @property
    def rank(self) -> int:
        # A map that moves nothing has one row of zeros, because a file cannot keep an empty shape.
        return int(self.read.any(1).sum())

    def __call__(self, states: ArrayLike) -> NDArray[np.float64]:
        """The map applied to one state, or to a row of states each."""
        given = np.asarray(states, np.float64)
        if given.shape[-1:] != self.centre.shape:
            raise RatherError(
                f"This map takes states of {len(self.centre)} numbers, not of shape {given.shape}. "
                "Use it with the model that it was made for."
            )
        amounts = given @ self.read.T - self.read @ self.centre
        part: NDArray[np.float64] = amounts @ (self.read if self.write is None else self.write)
        return self.centre + part if self.keep else given - part

    def __repr__(self) -> str:
        return f"<AffineMap: {self.method}, rank {self.rank} of {len(self.centre)}>"
