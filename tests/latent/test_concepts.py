"""Concepts planted in synthetic states, so that the right verdict is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import rather
from experiments.concept_guards import LABELS, planted
from rather.core.drops import estimates
from rather.features.concepts.values import numbered
from rather.latent import Head, erase_concept


def clear(report):
    return {(effect.fact, effect.foil) for effect in report.effects if effect.clear}


@pytest.mark.parametrize("eraser", ["leace", "inlp"])
def test_a_concept_that_is_used_is_found_against_the_right_foil(eraser):
    report = erase_concept(*planted(used=0.7), eraser=eraser)
    assert report.probing.decodable and report.probing.removed and not report.warnings
    if eraser == "leace":
        assert ("a", "b") in clear(report)
    else:
        assert report["a", "b"].by_round[-1].value == pytest.approx(report["a", "b"].value)
        assert "<polyline" in report.to_html() and report.plot().artists
    assert report.top(1, "a")[0].foil == "b"
    effect = report["a", "b"]
    assert effect.by_value["yes"].low > effect.by_value["no"].high
    assert effect.cosines["yes"] > 0.5 and report["b", "a"].cosines["yes"] < -0.5


@pytest.mark.parametrize("eraser", ["leace", "inlp"])
def test_a_concept_that_is_decodable_but_unused_is_no_finding(eraser):
    report = erase_concept(*planted(), eraser=eraser)
    assert report.probing.before > 0.95
    assert not clear(report)
    assert "No effect is beyond both controls" in str(report)


@pytest.mark.parametrize("eraser", ["leace", "inlp"])
def test_a_concept_that_is_not_decodable_says_so(eraser):
    report = erase_concept(*planted(encoded=0, used=0.7), eraser=eraser)
    assert not report.probing.decodable and not clear(report)
    assert "not decodable to begin with" in report.warnings[0]


@pytest.mark.parametrize("encoded", [0, 3])
def test_a_link_to_the_label_does_damage_that_the_shuffled_control_explains(encoded):
    report = erase_concept(*planted(encoded=encoded, linked=0.5))
    effect = report["a", "b"]
    assert report.probing.decodable and report.probing.shuffled > 0.6
    assert effect.low > effect.random.high > 0  # the random control alone would mislead
    assert not clear(report)


@pytest.mark.slow
def test_false_findings_are_rare_over_many_seeds():
    reports = [erase_concept(*planted(seed, rows=400, size=12), controls=8) for seed in range(15)]
    assert sum(len(clear(report)) for report in reports) <= 0.05 * 6 * len(reports)


def test_an_eraser_that_misses_the_concept_says_so():
    states, head, values, gold = planted(used=0.7)
    other = erase_concept(states, head, np.arange(len(values)) % 2, controls=2).eraser
    report = erase_concept(states, head, values, gold, eraser=other, controls=2)
    assert report.eraser is other
    assert "not fully removed" in report.warnings[0]


def test_effects_match_a_row_by_row_twin_on_the_held_out_rows():
    states, head, values, gold = planted(used=0.5, rows=300)
    fit = np.arange(300) < 140
    report = erase_concept(states, head, values, gold, fit=fit, controls=2)
    assert (report.fit_rows, report.rows) == (140, 160)
    assert report.eraser.centre == pytest.approx(states[fit].mean(0))
    before, after = (h @ head.weight.T + head.bias for h in (states, report.eraser(states)))
    for effect in report.effects:
        fact, foil = LABELS.index(effect.fact), LABELS.index(effect.foil)
        delta = expit(before[:, fact] - before[:, foil]) - expit(after[:, fact] - after[:, foil])
        own = ~fit & (before.argmax(1) == fact)
        assert (effect.value, effect.rows) == (pytest.approx(delta[own].mean()), own.sum())
        assert effect.by_value["yes"].value == pytest.approx(delta[own & values].mean())
    having = report.prevalence[0]
    assert (having.value, having.rows) == ("yes", (values & ~fit).sum())
    assert list(having.gold.values()) == np.bincount(gold[values & ~fit]).tolist()
    assert list(having.predicted.values()) == np.bincount(before.argmax(1)[values & ~fit]).tolist()


def test_copies_of_a_row_do_not_make_noise_decodable():
    states, head, values, _ = planted(encoded=0, rows=120, size=200)
    report = erase_concept(np.tile(states, (6, 1)), head, np.tile(values, 6), controls=2)
    assert not report.probing.decodable


def test_rows_that_were_fitted_to_are_not_measured():
    states, head, values, _ = planted(rows=300)
    states[200:210], values[200:210] = states[:10], values[:10]
    report = erase_concept(states, head, values, fit=np.arange(300) < 150, controls=2)
    assert report.rows == 140 and "not measured: 10" in report.warnings[-1]


def test_three_values_and_a_multi_label_head():
    states, head, values, _ = planted(used=0.7)
    named = np.where(values, "p", np.where(states[:, 0] > 0, "q", "r"))
    head = Head(head.weight, head.bias, LABELS, multi_label=True)
    report = erase_concept(states, head, named, fit=np.arange(1200) < 600, controls=2)
    assert (report.values, report.eraser.rank) == (("p", "q", "r"), 2)
    before, after = (
        expit(h[600:] @ head.weight[0] + head.bias[0]) for h in (states, report.eraser(states))
    )
    assert report["a", "its absence"].value == pytest.approx((before - after)[before > 0.5].mean())


def test_a_seed_fixes_the_report_and_a_file_keeps_it(tmp_path):
    data = planted(rows=200)
    first, again, other = (erase_concept(*data, controls=2, seed=seed) for seed in (0, 0, 1))
    first.save(tmp_path / "report.json")
    assert rather.read(tmp_path / "report.json") == again != other


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"values": [True] * 200}, "same value"),
        ({"values": [1] * 3 + [0] * 197}, "'yes' has . different rows"),
        ({"values": range(200)}, "limit is 50"),
        ({"values": [None, *range(199)]}, "no value"),
        ({"values": [0, 1]}, "one for each"),
        ({"gold": ["z"] * 200}, "Unknown label"),
        ({"eraser": "lease"}, "Did you mean 'leace'"),
        ({"controls": 1}, "at least 2"),
        ({"controls": 10**9}, "at most"),
        ({"score": "delta"}, "Unknown score"),
    ],
)
def test_refusals(changes, message):
    states, head, values, _ = planted(rows=200)
    with pytest.raises(rather.RatherError, match=message):
        erase_concept(states, head, **{"values": values} | changes)


def test_intervals_agree_with_scipy_and_need_five_rows():
    values = np.random.default_rng(0).exponential(size=(200, 1))
    (ours,) = estimates(values)
    theirs = stats.bootstrap((values[:, 0],), np.mean, method="percentile", random_state=0)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.015)
    assert estimates(values[:4])[0].low is None


def test_spellings_of_a_value_are_one_value():
    names, codes = numbered(["male", "Female", "MALE", "female"])
    assert (names, codes.tolist()) == (["Female", "male"], [1, 0, 1, 0])
    names, codes = numbered([np.True_, "FALSE", 1.0, 0, "Yes"])
    assert (names, codes.tolist()) == (["yes", "no"], [0, 1, 0, 1, 0])
