"""INLP leaves the label alone, and opposite effects on two groups do not hide each other."""

import numpy as np
import pytest

from experiments.audit_guards import any_concept_gap_is_clear, two_groups
from rather.latent import erase_concept


def test_the_textbook_bias():
    report = erase_concept(*two_groups(), score="margin")
    effect = report["yes", "no"]
    assert not effect.clear and effect.gap_clear and effect.gap > 1
    assert effect.gap == pytest.approx(effect.by_value["f"].value - effect.by_value["m"].value)
    assert str(report).splitlines()[1].startswith("The model treats the groups differently")


@pytest.mark.slow
def test_rates_over_seeds():
    assert sum(any_concept_gap_is_clear(seed, 1) for seed in range(20)) >= 18
    assert sum(any_concept_gap_is_clear(s, 0, link) for s in range(20) for link in (0.5, 0.8)) <= 2


def test_inlp_stops_before_the_decision_is_gone():
    planted = two_groups(weight=0, link=0.85, size=2000)
    report = erase_concept(*planted, eraser="inlp", controls=2)
    assert report.rounds and report.kept.after > 0.9 and not report.warnings
    assert report.accuracy.after > 0.9 and report.accuracy.random > 0.9
    assert report.probing.removed and report.probing.floor == pytest.approx(0.85, abs=0.03)

    forced = erase_concept(*planted, eraser="inlp", rounds=12, controls=2)
    assert forced.rounds > report.rounds and any(
        "destroyed" in warning for warning in forced.warnings
    )


def test_inlp_removes_nothing_for_noise():
    states, head, _, label = two_groups(size=2000)
    coins = np.random.default_rng(1).integers(0, 2, len(states))
    report = erase_concept(states, head, coins, label, eraser="inlp", controls=2)
    assert report.rounds == 0 and all(effect.value == 0 for effect in report.effects)


def test_a_concept_that_only_the_label_gives_away_is_not_called_removed_in_silence():
    states, head, gender, label = two_groups(weight=0, link=0.85, size=2000)
    states[:, 1] = np.random.default_rng(1).normal(0, 0.5, len(states))
    report = erase_concept(states, head, gender, label, eraser="inlp", controls=2)
    assert report.probing.decodable and report.rounds == 0
    assert "would have passed as removed" in report.warnings[0]
