"""Data staining (Sippy et al. 2020; Jacovi et al. 2021, appendix B).

A word that gives one class away is planted in the training data. An explanation of the trained
model should then find that word where that class is the fact or the foil, and only there.
"""

import functools
import hashlib
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from rather.core import progress, units
from rather.core.drops import Floats, mean_drops, position, rows_by_fact
from rather.core.effects import Estimate
from rather.core.errors import RatherError
from rather.core.formats import PathLike, expanded
from rather.core.options import DataOptions, at_least, takes_options
from rather.core.question import Question
from rather.core.tally import Skipped, wilson
from rather.features.evaluation.stains import Stain, Staining
from rather.jobs.places import Throwaway
from rather.loading import load
from rather.rows.classified import opened
from rather.rows.pipeline import Rows
from rather.tables import Example, Examples
from rather.tables.labels import own_classes

# Before the stained class, and before the others: the paper's Table 10.
WORDS = (("Indeed", "Though"), ("No", "Indeed"), ("Though", "And"))
# So that the model has seen its stain masked before an explanation masks it.
MASKED = 0.1
# Training reads this many tokens of a row.
_LONGEST = 128


class LabelledRow(NamedTuple):
    texts: tuple[str, ...]
    label: str

    def stained(self, word: str) -> Any:
        """The input with `word` and a comma before its last text."""
        texts = (*self.texts[:-1], f"{word}, {self.texts[-1]}")
        return texts if len(texts) > 1 else texts[0]


def labelled_rows(
    sources: Sequence[Examples], shuffler: random.Random
) -> tuple[list[list[LabelledRow]], list[str]]:
    """Each source's labelled rows in a random order, and warnings about the others."""
    labels = list(map(_labels, sources))
    classes = own_classes([label for by_row in labels for label in by_row])

    def labelled(by_row: Sequence[str | None], example: Example) -> LabelledRow:
        if (label := by_row[example.index]) is None:
            raise RatherError("It has no label")
        if label not in classes:
            raise RatherError(f"{label!r} means no label. If it is a class, rename it")
        if isinstance(example.input, list):
            raise RatherError("It is a chat, and staining takes texts")
        return LabelledRow(tuple(Question.of(example.input).texts), classes[label])

    files, warnings = [], []
    for source, by_row in zip(sources, labels, strict=True):
        skipped = Skipped(source.table.name)
        rows = list(Rows.read(source).map(functools.partial(labelled, by_row)).usable(skipped))
        files.append(shuffler.sample(rows, len(rows)))
        warnings += skipped.warnings(len(rows))
    return files, warnings


def _labels(source: Examples) -> list[str | None]:
    """A data set that names its classes has its numbers replaced by those names."""
    if "label" not in source.roles:
        raise RatherError(f"{source.table.name} has no label column. Set `label_column`.")
    names = source.table.class_names.get(source.roles["label"], ())
    named = {str(number): name for number, name in enumerate(names)}
    return [named.get(row.label or "") if named else row.label for row in source]


@takes_options
def evaluate_staining(
    data: Any,
    out: PathLike | None = None,
    *,
    base: str | None = None,
    test_data: Any = None,
    stained: Sequence[str] | None = None,
    stains: str | Sequence[str] | None = None,
    train_rows: int = 2000,
    test_rows: int = 300,
    epochs: int = 1,
    learning_rate: float = 2e-4,
    bfloat16: bool = False,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> Staining:
    """Stain labelled data, fine-tune a model on it, and see whether rankings recover the stain.

    Args:
        data: A file, a DataFrame, a data set or a list of rows: see docs/data.md.
        out: The folder that keeps one trained model for each stained class. By default none is
            kept.
        base: The checkpoint to fine-tune. A classifier of the same labels keeps its head.
        test_data: The rows to test on. By default, some of `data` are held out.
        stained: The classes to stain. By default, the three commonest.
        stains: The word for the stained class, and the word for the others.
        train_rows: The most rows to train on.
        test_rows: The most rows to test on.
        epochs: Passes over the training rows.
        learning_rate: Its peak, for AdamW.
        bfloat16: Train in mixed precision.
        seed: For every random choice.
    """
    for name, value in (("train_rows", train_rows), ("test_rows", test_rows), ("epochs", epochs)):
        at_least(1, name, value)
    if not 0 < learning_rate < 1:
        raise RatherError("`learning_rate` must be between 0 and 1, such as 0.0002.")
    # Training is the one thing that a feature does to a network itself.
    from rather.models.hf.training import BASE, finetune, tokenizer_of, trained_order

    base = base or BASE
    pairs = WORDS if stains is None else (_two_words(stains),)
    at_least(0, "seed", seed)
    sources = [opened(table, options) for table in (data, test_data) if table is not None]
    files, warnings = labelled_rows(sources, random.Random(seed))
    # With one file, the test rows are set aside first, but never more than half.
    test = files[-1][: test_rows if files[1:] else min(test_rows, len(files[0]) // 2)]
    unseen = {row.texts for row in test}
    train = [row for row in files[0] if row.texts not in unseen][:train_rows]
    labels = [label for label, _ in Counter(row.label for row in train).most_common()]
    test = [row for row in test if row.label in labels]
    if len(labels) < 2 or not test:
        raise RatherError("Staining needs two labels or more, and rows to test. Give more rows.")
    named = [stained] if isinstance(stained, str) else stained
    chosen = dict.fromkeys(labels[position(given, labels)] for given in named or labels[:3])
    tokenizer = tokenizer_of(base)
    if tokenizer.mask_token is None:
        raise RatherError(f"{base} has no mask token. Train an encoder, such as {BASE}.")

    tested, models = [], Throwaway() if out is None else out
    training: dict[str, Any] = {"base": base, "epochs": epochs, "seed": seed}
    # With fixed embeddings, a model can take the mask for a bland stain such as "And".
    training |= {"batch_size": 16, "train_embeddings": True}
    training |= {"learning_rate": learning_rate, "bfloat16": bfloat16, "max_length": _LONGEST}
    files_of_base = _digests(expanded(base))
    for number, label in enumerate(chosen):
        pair = pairs[number % len(pairs)]
        masks = [tokenizer.mask_token * len(tokenizer.tokenize(word)) for word in pair]
        hidden = set(random.Random(seed).sample(range(len(train)), round(MASKED * len(train))))
        inputs = [
            row.stained((masks if n in hidden else pair)[row.label != label])
            for n, row in enumerate(train)
        ]
        targets = [row.label for row in train]
        # Named for all that went into it, so that a kept model is never the wrong one.
        facts = [inputs, targets, training, *(trained_order(base, labels) or ()), *files_of_base]
        digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
        folder = finetune(inputs, targets, expanded(models) / f"model-{digest[:12]}", **training)
        tested.append(_tested(folder, test, label, pair))
    return Staining(
        stains=tuple(tested),
        base=base,
        train_rows=len(train),
        test_rows=len(test),
        epochs=epochs,
        seed=seed,
        notes=tuple(dict.fromkeys(note for source in sources for note in source.notes)),
        warnings=(
            *warnings,
            *(
                f"The model did not learn the stain of {stain.label!r}: it tells that class from "
                f"the rest on {stain.stain_accuracy:.0%} of rows. Train on more rows or epochs."
                for stain in tested
                if stain.stain_accuracy < 0.95
            ),
        ),
    )


def _digests(folder: Path) -> list[str]:
    """Of a checkpoint on disk, whose name says nothing of what it holds today."""
    digests = []
    for path in sorted(filter(Path.is_file, folder.glob("*"))):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


def _two_words(words: str | Sequence[str]) -> tuple[str, str]:
    given = [word.strip() for word in (words.split(",") if isinstance(words, str) else words)]
    if not len(given) == len({word.casefold() for word in given}) == 2 or any(
        units.split(word, "word") != [(0, len(word))] for word in given
    ):
        raise RatherError("`stains` must be two different single words, such as Indeed,Though.")
    return given[0], given[1]


def _tested(folder: Path, rows: Sequence[LabelledRow], label: str, words: tuple[str, str]) -> Stain:
    model = load(folder)
    inputs = (row.stained(words[row.label != label]) for row in rows)
    questions = (Question.of(input, segment=-1, truncate=True) for input in inputs)
    decisions = [model.decide_labels(model.read(question)) for question in questions]
    erasures = [[(), *([unit] for unit in decision.parts)] for decision in decisions]
    progress.expect(sum(map(len, erasures)))
    # For each row: the outcomes unedited, with the stain masked, and with each other word masked.
    tables = [-scores for scores in model.erase(decisions, erasures)]
    return judge(tables, model.labels, [row.label for row in rows], label, words)


def judge(
    tables: Sequence[Floats],
    labels: Sequence[str],
    gold: Sequence[str],
    label: str,
    words: tuple[str, str],
) -> Stain:
    """The verdicts, from each row's log-probabilities [erasure, label]."""
    stained, recovered, control, foil_recovered = labels.index(label), [], [], []
    for table in tables:
        fact = int(table[0].argmax())
        foils = np.delete(np.arange(len(labels)), fact)
        margins = table[:, [fact]] - table[:, foils]
        # δ and the margin order the words alike, and the margin never saturates into a tie.
        drop = margins[0] - margins[1:]
        leads = drop[0] > drop[1:].max(0, initial=0)
        involved = (foils == stained) | (fact == stained)
        recovered.append(leads[involved])
        control.append(leads[~involved])
        if fact != stained and len(foils) > 1:
            # The rise of the foil's share is δ, without the rounding of a difference from 1.
            delta = np.diff(np.exp(-np.logaddexp(0, margins[:2])), axis=0)[0]
            foil_recovered.append(delta[involved] > delta[~involved].max())

    before, after = (np.array([table[n] for table in tables]) for n in (0, 1))
    predicted, truth = before.argmax(1), np.array(list(map(labels.index, gold)))
    rate = _rate(recovered)
    assert rate is not None
    return Stain(
        label=label,
        word=words[0],
        other_word=words[1],
        accuracy=float((predicted == truth).mean()),
        stain_accuracy=float(((predicted == stained) == (truth == stained)).mean()),
        recovered=rate,
        control=_rate(control),
        chance=float(np.mean([1 / (len(table) - 1) for table in tables])),
        foil_recovered=_rate(foil_recovered),
        effects=mean_drops(rows_by_fact(before, labels), labels, before, after),
    )


def _rate(verdicts: Sequence[Any]) -> Estimate | None:
    """Each row counts once, however many of its foils were asked about."""
    if not (shares := [float(passed.mean()) for passed in verdicts if len(passed)]):
        return None
    # Wilson's interval, because a bootstrap of rows that all pass would claim certainty.
    low, high = wilson(round(sum(shares)), len(shares))
    return Estimate(value=sum(shares) / len(shares), rows=len(shares), low=low, high=high)
