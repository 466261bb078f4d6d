import json

import numpy as np
import pytest

import rather
from rather import RatherError
from rather.features.evaluation.alignment import match
from tests import tiny

FILLERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
PAIRS = [
    {"good": "The keys to it are here.", "bad": "The keys to it is here.", "evidence": "keys"},
    {"good": "He said the dog is big.", "bad": "He said the dog are big.", "evidence": "dog"},
]


def keyword_model():
    """The margin of yes over no is 3 with the word "great", and −1 without it."""

    def predict(texts):
        return 1 / (1 + np.exp([1 - 4 * ("great" in text.split()) for text in texts]))

    return rather.wrap(predict, labels=["no", "yes"])


def reviews(count=24, group=lambda n: f"set {n % 2}"):
    """Five words each, with "great" at each place in turn."""
    texts = (np.insert(np.roll(FILLERS, n)[:4], n % 5, "great") for n in range(count))
    return [
        {"text": " ".join(words), "fact": "yes", "evidence": "great", "group": group(n)}
        for n, words in enumerate(texts)
    ]


def test_a_known_cause_ranks_first_and_the_baselines_are_what_they_say():
    report = rather.evaluate_alignment(keyword_model(), reviews(25, lambda _: "all"))
    assert report.names == ["erasure by delete", "plain erasure by delete", "random", "last word"]
    assert [report.mean("erasure by delete", m).value for m in report.METRICS] == [1, 0, 1]
    chance = np.mean(1 / np.arange(1, 6))
    assert [report.mean("random", m).value for m in report.METRICS] == pytest.approx(
        [chance, 2, 0.2]
    )
    assert list(report.distances[:5]) == [5, 4, 3, 2, 1]
    assert report.mean("last word", rows=report.distances == 1).value == 1
    assert report.mean("last word", "probes", rows=report.distances > 1).value == pytest.approx(2.5)
    assert report.mean("erasure by delete", less="random").value == pytest.approx(1 - chance)
    assert report.mean("random", rows=report.margins < 0) is None


@pytest.mark.parametrize("unit", ["word", "token"])
@pytest.mark.slow
def test_each_row_matches_an_explanation_made_alone(unit):
    model = tiny.model("gpt2", "causal-lm")
    report = rather.evaluate_alignment(model, PAIRS, erase=["zero", "delete"], unit=unit, bos=True)
    assert len(report.contenders) == 10
    for contender, values in zip(report.contenders[:-2], report.values, strict=False):
        alone = model.explain("The keys to it", "are", "is", unit=unit, bos=True, **vars(contender))
        evidence = np.array([each.start >= 4 and each.end <= 8 for each in alone.units])
        assert values[0] == pytest.approx(match(alone.scores, evidence), abs=1e-4)
        assert report.margins[0] == pytest.approx(alone.margin, abs=1e-4)


def test_distance_is_to_the_mask_in_either_direction():
    rows = [{**PAIRS[0], "evidence": word} for word in ("keys", "it", "here")]
    report = rather.evaluate_alignment(tiny.model("bert", "masked-lm"), rows, method="erasure")
    assert list(report.distances) == [3, 1, 1]
    assert list(report.values[-1, :, 2]) == [0, 1, 0]


def test_rows_that_cannot_be_ranked_are_counted():
    odd = [{"text": "so great", "evidence": "so great"}, {**reviews()[0], "fact": "maybe"}]
    report = rather.evaluate_alignment(keyword_model(), [*odd, *reviews(2)])
    assert report.lines == (3, 4)
    assert sorted(each.lines for each in report.skipped) == [(1,), (2,)]
    with pytest.raises(RatherError, match=r"No row could be used.*Every unit is evidence"):
        rather.evaluate_alignment(keyword_model(), odd[:1])


def test_faithfulness_of_a_known_cause():
    # The stand-ins come from the data, and may be "great"; among many other words they seldom are.
    others = [{"text": " ".join(FILLERS * 300), "fact": "maybe"}]
    report = rather.evaluate_faithfulness(keyword_model(), reviews(40) + others)
    means = {name: [report.mean(name, m).value for m in report.METRICS] for name in report.names}
    assert means["erasure by delete"] == pytest.approx([4, 0, 1], abs=0.2)
    # The top 10% to 50% of five words are 1, 1, 2, 2 and 3 of them: 36% on average.
    assert means["random"] == pytest.approx([4 * 0.36, 4 * 0.64, 0.2], abs=0.3)
    assert report.mean("random", "flip rate").value == pytest.approx(0.2, abs=0.1)
    curve = [step.value for step in report.curve("erasure by delete")]
    assert curve == pytest.approx([3] + [-1] * 10, abs=0.4)


def test_faithfulness_is_about_the_winner_whichever_way_a_row_asks():
    model = tiny.model("gpt2", "causal-lm")
    swapped = [{"good": row["bad"], "bad": row["good"]} for row in PAIRS]
    one, other = (rather.evaluate_faithfulness(model, rows) for rows in (PAIRS, swapped))
    assert (one.margins > 0).all()
    assert one.curves == pytest.approx(other.curves, abs=1e-4)


def test_an_erasure_as_judge_gives_the_margins_of_that_erasure():
    model, text = tiny.model("bert", "classifier"), "the dog is not good"
    report = rather.evaluate_faithfulness(model, [text], method="gradient-norm", judge="mask")
    top = np.argmax(model.explain(text, method="gradient-norm").scores)
    erasure = model.explain(text, erase="mask")
    assert report.curves[0, 0, 1] == pytest.approx(erasure.margin - erasure.scores[top], abs=1e-4)


def test_a_methods_figures_do_not_depend_on_its_rivals():
    model, texts = (
        tiny.model("bert", "masked-lm"),
        ["The keys, he said, [MASK] here.", "A [MASK] day."],
    )
    alone = rather.evaluate_faithfulness(model, texts, method="gradient-norm")
    among = rather.evaluate_faithfulness(model, texts, method=["shapley", "gradient-norm"])
    assert not among.skipped
    assert alone.values == pytest.approx(among.values[1:], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": "delete"}, "its own judge"),
        ({"judge": "zero"}, "cannot erase by 'zero'"),
        ({"erase": "mask"}, "None of these methods"),
        ({"method": ["erasur"]}, "Did you mean 'erasure'"),
        ({"method": "gradient-norm"}, "no gradients"),
        ({"budget": 50}, "Shapley values alone"),
        ({"unit": ["great"]}, "Use `unit="),
    ],
)
def test_refusals_name_the_fix(options, message):
    with pytest.raises(RatherError, match=message):
        rather.evaluate_faithfulness(keyword_model(), reviews(3), **options)


@pytest.mark.parametrize("name", ["evaluate_alignment", "evaluate_faithfulness"])
@pytest.mark.slow
def test_reports_are_stored_and_shown_with_users_text_kept_harmless(name, tmp_path):
    groups = ["<script>[red]$\\frac{\x1b[2J", "組"]
    report = getattr(rather, name)(keyword_model(), reviews(group=lambda n: groups[n % 2]))
    report.save(tmp_path / "report.json")
    assert rather.read(tmp_path / "report.json") == report
    assert "It beats random" in str(report)
    assert "<script>[red]$\\frac{\\x1b[2J" in str(report)
    assert "<script>" not in report.to_html()
    assert "data:image/png" in report.to_html()
    assert len(report.to_frame()) == 24 * len(report.names)


def test_the_commands(cli, tmp_path):
    model, data = tiny.save(tmp_path / "model", "gpt2", "causal-lm"), tmp_path / "pairs.csv"
    data.write_text("A;B;why\n" + "\n".join(";".join(row.values()) for row in PAIRS))
    asked = (model, data, "--good-column", "A", "--bad-column", "B", "--bos")
    methods = ("--method", "erasure", "--method", "shapley", "--budget", 64)

    ran = cli("evaluate", "alignment", *asked, *methods, "--evidence-column", "why", "--no-plain")
    assert ran.code == 0
    assert "shapley by delete" in ran.out
    assert "plain" not in ran.out
    assert "evidence = 'why'" in ran.err

    ran = cli("evaluate", "faithfulness", *asked, "--judge", "attention", "--json")
    assert (ran.code, json.loads(ran.out)["judge"]) == (0, "attention")

    ran = cli("evaluate", "alignment", "no/such-model", data, "--method", "shapely")
    assert (ran.code, "Did you mean 'shapley'" in ran.err) == (2, True)
