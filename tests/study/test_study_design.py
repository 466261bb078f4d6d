import csv
import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rather
from rather import RatherError
from rather.features.confusable import Confusable, Context
from rather.features.study.creating import schedules
from rather.features.study.result import Trial
from rather.features.study.store import Store
from tests import tiny
from tests.study import scripted

SMALL = {"trials": 3, "method": "erasure", "participants": 6}


def texts(study):
    return [item.context.segments[0].text for item in study.items]


@pytest.mark.slow
def test_twins_are_balanced_by_the_models_real_choices(study, lm):
    margins = [
        lm.explain(text, item.fact, item.foil).margin
        for text, item in zip(texts(study), study.items, strict=True)
    ]
    assert margins == pytest.approx([item.margin for item in study.items], abs=1e-4)
    assert min(margins[::2]) >= 0.1 and max(margins[1::2]) <= -0.1
    for right, wrong in zip(study.items[::2], study.items[1::2], strict=True):
        assert (right.fact, right.foil) == (wrong.fact, wrong.foil)
    assert len(set(texts(study))) == 40
    assert {(item.fact, item.foil) for item in study.items} == set(scripted.PAIRS)


@pytest.mark.slow
def test_the_explanation_is_of_the_first_word_whichever_is_preferred(study, lm):
    assert study.conditions == (
        "no explanation",
        "plain input-x-gradient",
        "contrastive input-x-gradient",
        "plain erasure",
        "contrastive erasure",
    )
    for trial in (Trial(i, c, f) for i in (0, 1) for c in range(1, 5) for f in (True, False)):
        form, method = study.conditions[trial.condition].split()
        alone = lm.explain(
            texts(study)[trial.item],
            *study.words(trial),
            method=method,
            contrastive=form == "contrastive",
        )
        assert study.explanation(trial).scores == pytest.approx(alone.scores, abs=1e-4)
        assert study.answer(trial) == (alone.margin < 0)
        assert study.script(trial) == ((alone.scores.sum() > 0) == (alone.margin > 0))


@given(st.integers(5, 30), st.integers(2, 5), st.integers(1, 3), st.integers(0, 99))
def test_schedules_are_counterbalanced(twins, conditions, blocks, seed):
    made = schedules(twins, conditions, 2 * conditions * blocks, np.random.default_rng(seed))
    for schedule in made:
        assert sorted(trial.item // 2 for trial in schedule) == list(range(twins))
        counts = np.bincount([trial.condition for trial in schedule], minlength=conditions)
        assert np.ptp(counts) <= 1
    seen = Counter(trial[:2] for schedule in made for trial in schedule)
    assert len(seen) == 2 * twins * conditions and set(seen.values()) == {blocks}
    # The same words in the same order and condition come as often with either answer.
    every = Counter(trial for schedule in made for trial in schedule)
    assert all(every[t._replace(item=t.item ^ 1)] == count for t, count in every.items())


def test_feedback_tells_nothing_about_later_answers(resized):
    """A list that was balanced for each person would give this script about 62%."""
    study, hits = resized(1000), {"place": [], "rightness": []}
    for schedule in study.schedules:
        for kind, series in (
            ("place", [study.answer(trial) for trial in schedule]),
            ("rightness", [trial.item % 2 for trial in schedule]),
        ):
            hits[kind] += [now == (2 * sum(series[:n]) < n) for n, now in enumerate(series)]
    assert [np.mean(each) for each in hits.values()] == pytest.approx([0.5, 0.5], abs=0.015)


@pytest.mark.slow
def test_the_seed_decides_the_design_but_not_the_links(lm, tmp_path):
    one, same, other = (
        rather.study.create(lm, scripted.rows(100), tmp_path / name, seed=seed, **SMALL)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert one == same == Store(tmp_path / "a").study
    assert texts(one) != texts(other) and one.schedules != other.schedules
    links = [link for name in "ab" for link in rather.study.links(tmp_path / name)]
    assert len(set(links)) == 12
    assert not any(link.partition("#")[2] in json.dumps(one.to_dict()) for link in links)


def test_unusable_rows_are_counted_with_their_reasons(lm, tmp_path):
    rows = scripted.rows(100)
    rows += [
        {**rows[0], "text": rows[0]["text"].upper()},
        {"text": "the red house", "fact": "is"},
        {"text": "a good day", "fact": "book", "foil": "film"},
        {"text": "a bad day", "fact": "is", "foil": " is"},
        {"text": "dog " * 200, "fact": "is", "foil": "are"},
    ]
    study = rather.study.create(lm, rows, tmp_path, **SMALL)
    reasons = " ".join(each.text for each in study.skipped if each.rows == 1)
    for phrase in ("same context", "one true word", "No other row", "look the same", "tokens"):
        assert phrase in reasons


def test_data_that_cannot_be_balanced_says_why(tmp_path):
    sure = rather.wrap(lambda batch: [[0.9, 0.1]] * len(batch), labels=["a", "b"])
    rows = [{"text": f"row {n}", "fact": "ab"[n % 2], "foil": "ba"[n % 2]} for n in range(20)]
    with pytest.raises(RatherError, match=r"(?s)allows 0\..* 10 right and 10 wrong"):
        rather.study.create(sure, rows, tmp_path, trials=3)
    assert not list(tmp_path.iterdir())


def test_a_colour_that_gives_the_answer_away_is_reported(tmp_path):
    def additive(batch):
        margins = np.array([text.count("up") - text.count("down") for text in batch])
        return np.stack([1 / (1 + np.exp(-margins)), 1 / (1 + np.exp(margins))], 1)

    model = rather.wrap(additive, labels=["a", "b"])
    rows = [
        {"text": f"{n} {w}", "fact": "a", "foil": "b"} for n in range(9) for w in ("up", "down")
    ]
    signed = rather.study.create(model, rows, tmp_path / "s", **SMALL)
    assert signed.conditions[2] == "contrastive erasure" and signed.script_accuracy(2) == 1
    assert "100% right" in signed.warnings[-1]
    hidden = rather.study.create(model, rows, tmp_path / "m", display="magnitude", **SMALL)
    assert not hidden.warnings


@pytest.mark.slow
def test_every_source_gives_the_same_items(lm, tmp_path):
    rows = scripted.rows(100)
    examples = tuple(Context(**row) for row in rows)
    found = Confusable(model=lm.info, corpus="", positions=1, words=1, pairs=(), examples=examples)
    found.save(tmp_path / "saved.json")
    (tmp_path / "redirected").write_text(json.dumps(found.to_dict(), indent=2), "utf-16")
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    pairs = [{"good": f"{t} {a} .", "bad": f"{t} {b} ."} for t, a, b in map(dict.values, rows)]
    blimp = [
        {"sentence_good": f"{t} {a}.", "sentence_bad": f"{t} {b}.", "one_prefix_prefix": t}
        | {"one_prefix_word_good": a, "one_prefix_word_bad": b}
        for t, a, b in map(dict.values, rows)
    ]
    files = (tmp_path / name for name in ("saved.json", "redirected", "rows.csv"))
    made = [
        rather.study.create(lm, data, tmp_path / str(n), **SMALL)
        for n, data in enumerate((rows, found, pairs, blimp, *files))
    ]
    assert len({tuple(map(str.strip, texts(study))) for study in made}) == 1
    with pytest.raises(RatherError, match="no examples"):
        rather.study.create(lm, replace(found, examples=()), tmp_path / "none")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 4}, "at least 5, one for each condition"),
        ({"trials": 501}, "at most 500"),
        ({"participants": 0}, "at least 1"),
        ({"seed": -1}, "at least 0"),
        ({"display": "sign"}, "Did you mean 'signed'"),
        ({"method": "erasur"}, "Did you mean 'erasure'"),
        ({"erase": ["zero", "delete"]}, "Unknown erase"),
        ({"truncate": True}, "just what the model read"),
        ({"trails": 5}, "Unknown option"),
    ],
)
def test_bad_options_are_refused(lm, tmp_path, options, message):
    with pytest.raises(RatherError, match=message):
        rather.study.create(lm, scripted.rows(10), tmp_path, **options)


@pytest.mark.slow
def test_the_command_makes_a_study_and_replaces_only_one_without_responses(cli, tmp_path):
    model = tiny.save(tmp_path / "model", "gpt2", "causal-lm")
    data, out = tmp_path / "rows.jsonl", tmp_path / "out"
    data.write_text("\n".join(map(json.dumps, scripted.rows(100))))
    ran = cli("study", "create", model, data, "--out", out, "--trials", 5, "--participants", 7)
    assert ran.code == 0 and "5 trials for each of 7 participants" in ran.out
    assert "multiple of 10" in ran.err
    old = Store(out)
    ran = cli("study", "create", model, data, "--out", out, "--trials", 6)
    assert ran.code == 0 and "links no longer work" in " ".join(ran.out.split())
    new = Store(out)
    assert len(new.study.schedules[0]) == 6 and not set(old.participants) & set(new.participants)
    # A server that still holds the old design must not file its responses under the new one.
    with pytest.raises(RatherError, match="was replaced"):
        old.record(*scripted.answers(old.study, lambda link, trial: 0)[0][:-1])
    new.record(*scripted.answers(new.study, lambda link, trial: 0)[0][:-1])
    before = (out / "study.sqlite").read_bytes()
    again = cli("study", "create", "no-such-model", data, "--out", out)
    assert again.code == 2 and "holds a study with responses" in again.err
    assert (out / "study.sqlite").read_bytes() == before


@pytest.mark.slow
def test_no_context_shows_the_true_word_of_another(lm, tmp_path):
    short = scripted.rows(60)
    longer = [row | {"text": f"Now {row['text']} {row['fact']}, and the"} for row in short]
    study = rather.study.create(lm, short + longer, tmp_path, **SMALL | {"trials": 10})
    assert [each.rows for each in study.skipped if "overlaps" in each.text] == [60]
    contexts = texts(study)
    for context, item in zip(contexts, study.items, strict=True):
        assert not any(f"{context} {item.fact}" in other for other in contexts)
