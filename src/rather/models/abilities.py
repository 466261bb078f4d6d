"""What only some backends can do. One that cannot has None in the ability's place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rather.core.errors import RatherError
from rather.core.question import Question
from rather.models.edits import Edit, Tokens
from rather.models.readout import Readout, Scores, Values
from rather.models.text.encoding import Encoded


class Path(NamedTuple):
    """Where to differentiate a scalar: a weighted sum over edits of its input."""

    encoded: Encoded
    readout: Readout
    # The sets of input tokens whose scores are added up.
    groups: Sequence[Tokens]
    points: Sequence[tuple[Edit | None, float]] = ((None, 1.0),)


class Derived(NamedTuple):
    # [foil, group]
    scores: Scores
    # The values of the unedited input, if they came for free.
    unedited: Values | None = None


class Derivatives(Protocol):
    """With respect to the word embeddings."""

    def check(self, from_zero: bool) -> None:
        """Raise if gradients would mislead; with `from_zero`, their product with an embedding."""

    def slopes(self, paths: Sequence[Path]) -> list[Derived]:
        """gradient · (embedding − baseline)."""

    def norms(self, paths: Sequence[Path]) -> list[Derived]:
        """The L1 norm of the gradient."""

    def swaps(self, paths: Sequence[Path], count: int) -> Iterator[NDArray[np.int64]]:
        """Ids [foil, input token, count] of similar tokens, the most harmful-looking first."""

    def token_text(self, id_: int) -> str: ...


class LastLayer(Protocol):
    """`weight` [label, d] and `bias` [label] turn each of `states` into the labels' logits."""

    weight: NDArray[np.float64]
    bias: NDArray[np.float64]

    def states(self, inputs: Iterable[Encoded]) -> Iterator[Values]: ...

    def digest(self) -> str:
        """Tells models apart by this layer's own weights."""

    def key(self, encoded: Encoded) -> bytes:
        """Equal for two inputs only if the model reads the same."""


class Predictions(NamedTuple):
    """Of so many `positions`, those whose true word is among the words asked about."""

    positions: int
    true: NDArray[np.int64]
    probabilities: Values  # [position, word]


class Vocabulary(Protocol):
    """A next-word model's words, as they follow a space."""

    def words(self) -> dict[str, int]:
        """Each word that is one token, with that token, in the tokenizer's order."""

    def tokens(self, words: Sequence[str]) -> list[Tokens]: ...

    def ending(self, text: str, size: int) -> str:
        """The longest end of `text` that begins with a word and has at most `size` tokens."""

    def embeddings(self, words: Sequence[str]) -> NDArray[np.float32] | None:
        """Each word's row of the output layer; None unless every word has one."""

    def predictions(
        self, texts: Iterable[str], words: Mapping[str, int], bos: bool
    ) -> Iterator[Predictions]:
        """The probabilities of `words`, wherever one of them is the next whole word of a text."""


class HiddenStates(Protocol):
    """The end of the network, which turns the last hidden state into logits."""

    def linear_layer(self, columns: Sequence[int], sample: Encoded) -> LastLayer:
        """The rows that give these columns of the output. `sample` is any input."""

    def vocabulary(self) -> Vocabulary | None:
        """None unless the model predicts the next word."""


class Written(NamedTuple):
    text: str
    # Whether it ran out of room before its end token.
    cut: bool


class Generation(Protocol):
    def generate(self, question: Question, max_new_tokens: int) -> Written:
        """The greedy continuation, with the space that joins it to what came before."""

    def about_word(self, question: Question, answer: str, word: str | int) -> Question:
        """The question whose fact is this word of the answer, after the words before it."""


def no_last_layer(reason: str) -> RatherError:
    return RatherError(
        f"{reason}.\nConcepts and projections need a linear last layer. "
        "Use compare, or rank-foils with a factor, which need only outputs."
    )
