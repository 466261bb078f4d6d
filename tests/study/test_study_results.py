import csv
import itertools
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import rather
from rather import RatherError
from rather.features.study import store
from rather.features.study.analysis import Clusters, analyse
from rather.features.study.creating import schedules
from tests.study import scripted

RATES = (0.5, 0.55, 0.65, 0.6, 0.8)


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.slow
def test_a_planted_effect_is_recovered(resized):
    study = resized(200)
    results = analyse(study, scripted.answers(study, scripted.with_accuracy(study, RATES)))
    assert [c.accuracy.value for c in results.conditions] == pytest.approx(RATES, abs=0.045)
    best = results["contrastive erasure"]
    assert holds(best.over_unaided, 0.3) and holds(best.over_plain, 0.2)
    assert best.over_plain.low > 0.1
    assert results["plain erasure"].over_plain is results["no explanation"].useful is None
    assert not results.warnings


def test_choosing_by_place_word_or_truth_gives_exactly_chance(study):
    for choose in (
        lambda _, trial: 0,
        lambda _, trial: study.words(trial)[0] > study.words(trial)[1],
        lambda _, trial: not trial.fact_first,
    ):
        results = analyse(study, scripted.answers(study, choose))
        assert {each.accuracy.value for each in results.conditions} == {0.5}
    assert {(c.model_right.value, c.model_wrong.value) for c in results.conditions} == {(1, 0)}


def test_the_split_by_usefulness_and_the_script_follow_their_responses(study):
    def by_colour(_, trial):
        explanation = study.explanation(trial)
        return explanation is not None and explanation.scores.sum() <= 0

    answers = scripted.answers(study, by_colour, lambda t, choice: choice == study.answer(t))
    for each in analyse(study, answers).conditions[1:]:
        assert each.script == each.accuracy == each.rated_useful
        assert (each.useful.value, each.not_useful.value) == (1, 0)


def coverage(links, trials, runs):
    """How often intervals hold the truth when links and items differ in skill and in gain."""
    draw, hits = np.random.default_rng(0), []
    for _ in range(runs):
        made = np.array(schedules(trials, 5, links, draw))
        who, (item, condition, _) = np.repeat(np.arange(links), trials), made.reshape(-1, 3).T
        aided, unaided = condition == 4, condition == 0
        chance = 0.5 + draw.uniform(-0.12, 0.12, links)[who]
        chance += draw.uniform(-0.15, 0.15, 2 * trials)[item]
        gain = draw.uniform(-0.06, 0.06, links)[who] + draw.uniform(-0.06, 0.06, trials)[item // 2]
        correct = draw.random(len(who)) < chance + aided * (0.1 + gain)
        clusters = Clusters(who, item // 2)
        naive = stats.binomtest(correct[aided].sum(), aided.sum()).proportion_ci(method="wilson")
        gained = clusters.difference(correct, aided, unaided)
        hits.append([holds(clusters.share(correct, aided), 0.6), holds(gained, 0.1)])
        hits[-1].append(holds(naive, 0.6))
    return np.mean(hits, 0)


@pytest.mark.slow
def test_intervals_cover_the_truth_where_naive_ones_do_not():
    share, gain, naive = coverage(200, 20, 150)
    assert 0.91 <= share <= 0.995 and 0.91 <= gain <= 0.995
    assert naive < 0.87


def test_the_variance_equals_a_sum_over_related_responses():
    draw = np.random.default_rng(3)
    who, item = np.array(list(itertools.product(range(12), range(10)))).T
    rows = (who + item) % 2 == 0
    lean = draw.normal(size=12)[who] + draw.normal(size=10)[item]
    correct = np.where(rows, lean, -lean) > 0
    errors = np.where(rows, correct - correct[rows].mean(), correct[~rows].mean() - correct) / 60
    products = np.outer(errors, errors)
    variance = (
        products[who[:, None] == who].sum() * 12 / 11
        + products[item[:, None] == item].sum() * 10 / 9
        - products.trace() * 120 / 119
    )
    found = Clusters(who, item).difference(correct, rows, ~rows)
    assert found.high - found.value == pytest.approx(stats.t.ppf(0.975, 9) * variance**0.5)


def test_few_or_unanimous_responses_promise_little(study):
    answers = scripted.answers(study, lambda _, trial: study.answer(trial))
    best = analyse(study, answers)["contrastive erasure"]
    assert best.accuracy.low < 0.7 and best.accuracy.high == 1 and best.over_plain.low is None
    early = analyse(study, answers[:21])
    assert early["plain erasure"].accuracy.low is None
    said = " ".join(early.warnings)
    assert "at least 4" in said and "so far: link 2." in said and "Unused: link 3, 4" in said
    first = analyse(study, answers[:1])
    assert "–" in str(first) and first.plot().axes


@pytest.mark.slow
def test_the_command_prints_draws_and_exports(study, tmp_path, cli):
    study = replace(study, items=tuple(replace(i, group="=1+1<b>") for i in study.items))
    store.create(folder := tmp_path / "study", study)
    assert "no responses yet" in cli("study", "results", folder).err
    opened = store.Store(folder)
    for answer in scripted.answers(study, scripted.with_accuracy(study, RATES)):
        opened.record(*answer[:5])
    table, plot, page = (tmp_path / name for name in ("r.csv", "r.png", "r.html"))
    ran = cli("study", "results", folder, "--export", table, "--plot", plot, "--html", page)
    results = rather.study.results(folder)
    accuracy = results["contrastive erasure"].accuracy
    assert ran.code == 0 and f"{accuracy.value:.0%} ({100 * accuracy.low:.0f} to" in ran.out
    assert plot.read_bytes().startswith(b"\x89PNG") and "sign script" in page.read_text()
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(results.to_frame()) == 200 and rows[0]["group"] == "'=1+1<b>"
    assert all(row["correct"] == str(int(row["choice"] == row["preferred"])) for row in rows)
    assert not any(secret in table.read_text() for secret in opened.participants)
    results.save(tmp_path / "r.json")
    assert rather.read(tmp_path / "r.json") == results


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "newer rather"),
        ("PRAGMA application_id = 0", "was not made by"),
        ("DROP TABLE links", "restore a copy"),
    ],
)
def test_other_databases_are_refused(folder, change, message):
    with closing(sqlite3.connect(folder / store.FILE)) as database:
        database.execute(change)
    with pytest.raises(RatherError, match=message):
        rather.study.results(folder)


def test_a_missing_or_broken_file_is_refused(tmp_path):
    with pytest.raises(RatherError, match=r"has no study\.sqlite"):
        rather.study.results(tmp_path)
    (tmp_path / store.FILE).write_text("not a database, but long enough to look at")
    with pytest.raises(RatherError, match="not a database"):
        rather.study.results(tmp_path)
