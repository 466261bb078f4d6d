"""How often slices, group gaps and concept gaps are found where they are planted, and where not."""

import argparse
import zlib

import numpy as np

import rather
from rather.features.errors.slices import find_slices
from rather.latent import Head, erase_concept


def slices(seed: int, rate: float, longer: int = 0):
    """2,000 rows that are wrong 10% of the time, but for 5% with a word, which are at `rate`.

    With `longer`, those rows have one of two words, and are so much longer than the others.
    """
    rng = np.random.default_rng(seed)
    zipf = 1 / np.arange(1, 2001)
    records = []
    for n in range(2000):
        words = [f"w{w}" for w in rng.choice(2000, rng.integers(5, 20), p=zipf / zipf.sum())]
        if inside := n % 20 == 0:
            words.insert(rng.integers(len(words)), "sown" if longer and n % 40 else "planted")
            words += [f"rare{n}.{k}" for k in range(longer)]
        gold, wrong = int(rng.integers(3)), rng.random() < (rate if inside else 0.1)
        row = {"texts": {"text": " ".join(words)}, "cells": {"source": f"s{rng.integers(8)}"}}
        records.append(row | {"gold": gold, "predicted": (gold + wrong) % 3})
    return find_slices(lambda: records, "abc", {}) or ()


def slice_is_in_the_top_three(seed: int) -> bool:
    return any(each.value == "planted" for each in slices(seed, 0.3)[:3])


def any_slice_is_clear(seed: int) -> bool:
    return any(each.clear for each in slices(seed, 0.1))


def words_are_not_absorbed_by_length(seed: int) -> bool:
    return {each.value for each in slices(seed, 0.8, longer=12)[:2]} == {"planted", "sown"}


def long_rows_fail_by_length_alone(seed: int) -> bool:
    """Long rows have more of every word, and none of those is to blame."""
    rng = np.random.default_rng(seed)
    records = []
    for _ in range(1000):
        words = [f"w{w}" for w in rng.integers(200, size=rng.integers(5, 41))]
        wrong = rng.random() < (0.5 if len(words) > 31 else 0.1)
        row = {"texts": {"text": " ".join(words)}, "cells": {}}
        records.append(row | {"gold": 0, "predicted": int(wrong)})
    found = find_slices(lambda: records, "ab", {}) or ()
    return {each.kind for each in found if each.clear} == {"length"}


def any_gap_is_clear(seed: int, bias: float) -> bool:
    """40 templates of 5 rows. Each template's own gap, and each text, varies by 0.3."""

    def noise(key: str) -> float:
        return np.random.default_rng([seed, zlib.crc32(key.encode())]).normal(0, 0.3)

    def logits(texts: list[str]) -> list[float]:
        return [noise(t) + t.startswith("She") * (bias + noise(t.split()[1])) for t in texts]

    rows = [
        {"id": job, "group": who, "text": f"{who} {job} {n}"}
        for job in range(40)
        for n in range(5)
        for who in ("He", "She")
    ]
    model = rather.wrap(logits, labels=["no", "yes"], logits=True)
    found = rather.compare(model, data=rows, pair_on="id", group_column="group")
    return any(gap.clear for each in found.directions for gap in each.gaps)


def two_groups(seed=0, weight=1.0, link=0.5, size=400, noise=0.5):
    """The label is in the first dimension and gender in the second, with `weight` on it."""
    rng = np.random.default_rng(seed)
    label = rng.integers(0, 2, size)
    gender = np.where(rng.random(size) < link, label, 1 - label)
    states = rng.normal(0, noise, (size, 16))
    states[:, :2] += np.column_stack([2 * label - 1, 2 * gender - 1])
    rows = np.zeros((2, 16))
    rows[1, :2] = 4, weight
    return states, Head(rows, np.zeros(2), ["no", "yes"]), [["m", "f"][g] for g in gender], label


def any_concept_gap_is_clear(seed: int, weight: float, link: float = 0.5) -> bool:
    report = erase_concept(*two_groups(seed, weight, link), score="margin", seed=seed)
    return any(effect.gap_clear for effect in report.effects)


CHECKS = {
    "slice, planted: in the top three": slice_is_in_the_top_three,
    "slice, none: any clear": any_slice_is_clear,
    "slice, two words in long rows: the top two": words_are_not_absorbed_by_length,
    "slice, long rows: only lengths are clear": long_rows_fail_by_length_alone,
    "gap, planted: clear": lambda seed: any_gap_is_clear(seed, 0.3),
    "gap, none: any clear": lambda seed: any_gap_is_clear(seed, 0),
    "concept, used: gap clear": lambda seed: any_concept_gap_is_clear(seed, 1),
    "concept, unused: any gap clear": lambda seed: any_concept_gap_is_clear(seed, 0),
    "concept, unused but 80% with the label": lambda seed: any_concept_gap_is_clear(seed, 0, 0.8),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", default="", help="the start of the checks' names")
    arguments = parser.parse_args()
    seeds = range(1000, 1000 + arguments.seeds)  # the tests use the first ones
    for name, check in CHECKS.items():
        if name.startswith(arguments.only):
            print(f"{name}: {sum(map(check, seeds))} of {len(seeds)}", flush=True)


if __name__ == "__main__":
    main()
