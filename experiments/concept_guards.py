"""How often `rather concept` calls an effect clear, where the truth is planted and so is known."""

import argparse

import numpy as np
from scipy import stats

from rather.latent import Head, erase_concept

CASES = {
    "used": {"used": 0.7},
    "used, and linked to the label": {"used": 0.7, "linked": 0.5},
    "decodable but unused": {},
    "unused, but linked to the label": {"linked": 0.5},
    "not decodable": {"encoded": 0},
}
LABELS = ["a", "b", "c"]


def planted(seed=0, encoded=3.0, used=0.0, linked=0.0, rows=1200, size=24):
    """Axes 0 to 2 hold the label, and axis 3 the concept.

    `used` is its weight for "a" and against "b". `linked` makes it commoner with the label "a".
    """
    random = np.random.default_rng(seed)
    gold = random.integers(3, size=rows)
    values = random.random(rows) < 0.3 + linked * (gold == 0)
    states = random.normal(size=(rows, size))
    states[np.arange(rows), gold] += 2
    states[:, 3] += encoded * values
    weight = np.eye(3, size)
    weight[:2, 3] = used, -used
    turn = stats.ortho_group.rvs(size, random_state=seed)
    return states @ turn, Head(weight @ turn, [-used, used, 0], LABELS), values, gold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    for case, truth in CASES.items():
        for eraser in ("leace", "inlp"):
            reports = [erase_concept(*planted(s, **truth), eraser=eraser, seed=s) for s in seeds]
            planted_pair = [report["a", "b"] for report in reports]
            pairs = [effect.clear for report in reports for effect in report.effects]
            print(
                f"{case}, {eraser}: a against b has δ "
                f"{np.mean([effect.value for effect in planted_pair]):+.3f} and is clear in "
                f"{sum(effect.clear for effect in planted_pair)} of {len(reports)}; "
                f"clear pairs {sum(pairs)} of {len(pairs)}; "
                f"decodable in {sum(report.probing.decodable for report in reports)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
