"""Fine-tunes a small classifier on texts or pairs, in a few minutes on a CPU."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

from rather.core import progress
from rather.core.errors import RatherError
from rather.models.hf.hub import loading

BASE = "sentence-transformers/all-MiniLM-L6-v2"
# The new head starts from nothing, so it learns this much faster than the body.
HEAD_RATE = 20
# Rows are sorted by length within pools of this many batches: little padding, still shuffled.
POOL = 20


def finetune(
    inputs: Sequence[str | tuple[str, str]],
    labels: Sequence[str],
    out: Path | str,
    *,
    base: str = BASE,
    epochs: int = 2,
    batch_size: int = 32,
    learning_rate: float = 2e-4,
    max_length: int = 128,
    bfloat16: bool = False,
    train_embeddings: bool = False,
    seed: int = 0,
) -> Path:
    """Train on `inputs`, and save a model that `rather.load(out)` reads. A saved one is kept.

    The model's labels are the distinct `labels`: in the order of `base` if it has a head for them,
    which is kept, and otherwise sorted. Training reads at most `max_length` tokens of a row.
    `bfloat16` speeds up the arithmetic where the hardware has it; weights stay float32.
    """
    out = Path(out)
    if (out / "config.json").exists():
        return out
    kept = trained_order(base, labels)
    names = kept or sorted(set(labels))
    number = {name: n for n, name in enumerate(names)}
    tokenizer = tokenizer_of(base)
    rows = [
        tokenizer(*([x] if isinstance(x, str) else x), truncation=True, max_length=max_length)
        for x in inputs
    ]
    targets = torch.tensor([number[label] for label in labels])
    lengths, shuffler = [len(row["input_ids"]) for row in rows], random.Random(seed)
    batches = [batch for _ in range(epochs) for batch in _batches(lengths, batch_size, shuffler)]
    device = "cuda" if torch.cuda.is_available() else "cpu"

    # The seed must not outlast the training: the random state is the caller's.
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        model = _loaded(
            AutoModelForSequenceClassification,
            base,
            id2label=dict(enumerate(names)),
            label2id=number,
            dtype=torch.float32,
            use_safetensors=True,
            ignore_mismatched_sizes=True,
        ).to(device)
        # Half of a small model's weights are word embeddings, which hardly move.
        model.get_input_embeddings().requires_grad_(train_embeddings)
        optimiser = _optimiser(model, learning_rate, learning_rate * (1 if kept else HEAD_RATE))
        schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
        model.train()
        progress.expect(epochs * len(rows))
        for batch in batches:
            tokens = tokenizer.pad([rows[n] for n in batch], return_tensors="pt").to(device)
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                loss = model(**tokens, labels=targets[batch].to(device)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            progress.advance(len(batch))

    # Renamed once whole, so that an interrupted run never looks finished.
    unfinished = out.with_name(out.name + ".unfinished")
    try:
        model.save_pretrained(unfinished)
        tokenizer.save_pretrained(unfinished)
        return unfinished.rename(out)
    except OSError as error:
        raise RatherError(f"Cannot write {out}: {error.strerror}. Choose another.") from error


def trained_order(base: str, labels: Sequence[str]) -> list[str] | None:
    """`labels` in the order of the base model's classifier, if that has just these, in any case."""
    config, given = _loaded(AutoConfig, base), {label.casefold(): label for label in labels}
    saved = [str(config.id2label[n]).casefold() for n in range(config.num_labels)]
    trained = any("ForSequenceClassification" in name for name in config.architectures or ())
    matching = sorted(saved) == sorted(given) and len(given) == len(set(labels))
    return [given[name] for name in saved] if trained and matching else None


def tokenizer_of(base: str) -> Any:
    tokenizer = _loaded(AutoTokenizer, base)
    if tokenizer.pad_token is None:
        raise RatherError(f"{base} has no padding token. Train an encoder, such as {BASE}.")
    return tokenizer


def _loaded(kind: Any, base: str, **options: Any) -> Any:
    with loading(base):
        return kind.from_pretrained(base, **options)


def _batches(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    order = shuffler.sample(range(len(lengths)), len(lengths))
    batches = []
    for start in range(0, len(order), size * POOL):
        pool = sorted(order[start : start + size * POOL], key=lengths.__getitem__)
        batches += [pool[n : n + size] for n in range(0, len(pool), size)]
    return shuffler.sample(batches, len(batches))


def _optimiser(model: Any, rate: float, head_rate: float) -> torch.optim.Optimizer:
    body = set(model.base_model.parameters())
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in learning if weight in body]},
        {"params": [weight for weight in learning if weight not in body], "lr": head_rate},
    ]
    return torch.optim.AdamW(groups, lr=rate, fused=True)
