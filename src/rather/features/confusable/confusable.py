"""The word pairs that a language model confuses in both directions (Yin and Neubig 2022)."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from rather.core import progress
from rather.core.errors import RatherError
from rather.core.formats import PathLike
from rather.core.outputs import check_outputs
from rather.core.settings import Settings, at_least, split_options
from rather.features.confusable.result import Confusable, Context, Pair
from rather.features.shared.corpus import Corpus, check_plain, vocabulary_of
from rather.features.shared.jobs import ModelSource
from rather.features.shared.options import ReadingRows
from rather.model import as_model
from rather.models.text.spacing import gap_between
from rather.tables import export as exporting

MAX_WORDS = 10_000
_LEAST_WORDS, _FEW = 3, 10


def confusable(
    model: ModelSource,
    corpus: Any,
    *,
    vocabulary: int = 2000,
    top: int = 20,
    examples: int = 40,
    context_tokens: int = 32,
    seed: int = 0,
    detokenise: bool | None = None,
    export: PathLike | None = None,
    note: Callable[[str], None] = lambda message: None,
    **options: Unpack[ReadingRows],
) -> Confusable:
    """The pairs of words that the model most often takes for each other.

    Pairs are ranked by min(P(a, b), P(b, a)). P(a, b) is the probability of b, summed over the
    positions whose true word is a, and divided by the number of all positions.

    Args:
        model: A model, its name or folder, or a function that loads it.
        corpus: Running text, as a file or a list of texts.
        vocabulary: Look among so many of the commonest one-token words.
        top: How many pairs to list.
        examples: The most contexts for each word of a pair.
        context_tokens: The most tokens in a context.
        seed: For every random choice.
        detokenise: Undo the spacing of a tokenised corpus. By default this is detected.
        export: A file to write those contexts to, as a table for `run`.
        note: Hears each guess that is made about the data.
        options: `bos`, and those in docs/data.md.
    """
    for name, value in (("top", top), ("examples", examples), ("context_tokens", context_tokens)):
        at_least(1, name, value)
    at_least(0, "seed", seed)
    if at_least(2, "vocabulary", vocabulary) > MAX_WORDS:
        raise RatherError(
            f"`vocabulary` can be at most {MAX_WORDS:,}: memory grows with its square."
        )
    check_outputs([corpus], export=export)
    asked, reading = split_options(options)
    check_plain(settings := Settings.of(asked))
    unused = [f"`{name}` does nothing here." for name in settings.changed(asked) if name != "bos"]
    text = Corpus(corpus, detokenise, note, **reading)
    model = as_model(model)
    backend, reader = model.backend, vocabulary_of(model)
    known = reader.words()
    chosen = {word: known[word] for word in itertools.islice(text.commonest(known), vocabulary)}

    sums, counts, positions = np.zeros((len(chosen),) * 2), np.zeros(len(chosen), np.int64), 0
    progress.expect(sum(1 for _ in text))
    for some in reader.predictions(text, chosen, bos=settings.bos) if chosen else ():
        positions += some.positions
        np.add.at(counts, some.true, 1)
        for true, row in zip(some.true, some.probabilities, strict=True):
            sums[true] += row
    sums /= max(positions, 1)
    pairs = heapq.nlargest(top, _pairs(list(chosen), sums, counts, top), key=lambda p: p.score)
    if not pairs:
        raise RatherError(
            f"{text.name} has fewer than two one-token words that follow another word. "
            "Give more text, with spaces between its words."
        )

    named = {word for pair in pairs for word in (pair.a, pair.b)}
    sampled = text.contexts(named, examples, least=_LEAST_WORDS, most=context_tokens, seed=seed)
    cut = {w: [reader.ending(t, context_tokens) for t in own] for w, own in sampled.items()}
    contexts = [
        Context(before, fact, foil)
        for pair in pairs
        for fact, foil in ((pair.a, pair.b), (pair.b, pair.a))
        for before in dict.fromkeys(cut[fact])
        # Whoever reads the example must put the space back.
        if before and gap_between(before, fact).text
    ]
    if export is not None:
        exporting.export(export, {"text": str, "fact": str, "foil": str}, map(asdict, contexts))
    return Confusable(
        model=backend.info,
        corpus=text.name,
        positions=positions,
        words=len(chosen),
        pairs=tuple(pairs),
        examples=tuple(contexts),
        warnings=(*unused, *backend.warnings, *text.warnings, *_doubts(pairs)),
    )


def _pairs(
    words: Sequence[str], table: NDArray[np.float64], counts: NDArray[np.int64], top: int
) -> Iterator[Pair]:
    """Each word's best pairs with later words. Row by row, because the table may be large."""
    for a in range(len(words)):
        both = np.minimum(table[a, a + 1 :], table[a + 1 :, a])
        for later in np.argsort(-both, kind="stable")[:top]:
            if both[later] > 0:
                b = a + 1 + later
                yield Pair(
                    a=words[a],
                    b=words[b],
                    b_for_a=float(table[a, b]),
                    a_for_b=float(table[b, a]),
                    a_count=int(counts[a]),
                    b_count=int(counts[b]),
                )


def _doubts(pairs: Sequence[Pair]) -> Iterator[str]:
    if rare := sum(min(pair.a_count, pair.b_count) < _FEW for pair in pairs):
        yield (
            f"In {rare} of {len(pairs)} pairs a word occurs fewer than {_FEW} times, so its rank "
            "is largely chance. Give more text."
        )
