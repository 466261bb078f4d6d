"""Fine-tunes a small classifier on texts or pairs, in a few minutes on a CPU."""

import random
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    get_linear_schedule_with_warmup,
)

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
    seed: int = 0,
) -> Path:
    """Train on `inputs`, and save a model that `rather.load(out)` reads. A saved one is kept.

    The model's labels are the distinct `labels`, sorted. Training reads at most `max_length` tokens
    of a row. `bfloat16` speeds up the arithmetic where the hardware has it; weights stay float32.
    """
    out = Path(out)
    if (out / "config.json").exists():
        return out
    torch.manual_seed(seed)
    names = sorted(set(labels))
    number = {name: n for n, name in enumerate(names)}
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(base)
    model = AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(names)), label2id=number
    ).to(device)
    # Half of a small model's weights are word embeddings, which hardly move: freezing is faster.
    model.get_input_embeddings().requires_grad_(False)

    rows = [
        tokenizer(*([x] if isinstance(x, str) else x), truncation=True, max_length=max_length)
        for x in inputs
    ]
    targets = torch.tensor([number[label] for label in labels])
    lengths, shuffler = [len(row["input_ids"]) for row in rows], random.Random(seed)
    batches = [batch for _ in range(epochs) for batch in _batches(lengths, batch_size, shuffler)]
    optimiser = _optimiser(model, learning_rate)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))

    model.train()
    for step, batch in enumerate(batches, 1):
        tokens = tokenizer.pad([rows[n] for n in batch], return_tensors="pt").to(device)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            loss = model(**tokens, labels=targets[batch].to(device)).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        if step % 50 == 0 or step == len(batches):
            print(f"step {step} of {len(batches)}: loss {loss.item():.3f}", file=sys.stderr)

    # Renamed once whole, so that an interrupted run never looks finished.
    unfinished = out.with_name(out.name + ".unfinished")
    model.save_pretrained(unfinished)
    tokenizer.save_pretrained(unfinished)
    return unfinished.rename(out)


def _batches(lengths: Sequence[int], size: int, shuffler: random.Random) -> list[list[int]]:
    order = shuffler.sample(range(len(lengths)), len(lengths))
    batches = []
    for start in range(0, len(order), size * POOL):
        pool = sorted(order[start : start + size * POOL], key=lengths.__getitem__)
        batches += [pool[n : n + size] for n in range(0, len(pool), size)]
    return shuffler.sample(batches, len(batches))


def _optimiser(model: torch.nn.Module, rate: float) -> torch.optim.Optimizer:
    body = set(model.base_model.parameters())
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in learning if weight in body]},
        {"params": [weight for weight in learning if weight not in body], "lr": rate * HEAD_RATE},
    ]
    return torch.optim.AdamW(groups, lr=rate, fused=True)
