"""Rows with their own choices, against one plain pass for each choice."""

import csv
import json

import numpy as np
import pytest

import rather
from rather.explorer.saved_run import RowQuery, SavedRun
from rather.models.hf.engine.network import Network
from tests import tiny
from tests.choices.twin import likelihood, rows

TEMPLATE = "So\n\nQ: {question}\nA:"
ROWS = rows(9)


def errors(data=ROWS, out=None, architecture="gpt2", **options):
    model = tiny.model(architecture, "causal-lm")
    return rather.errors(model, data, out, **{"template": TEMPLATE} | options)


def scores(row, question=None, normalise=False, template=TEMPLATE, architecture="gpt2"):
    prompt = template.format(question=row["question"] if question is None else question)
    prompt = prompt.replace(": \n", ":\n")
    return np.array(
        [
            likelihood(prompt, f" {choice}", architecture) / (len(choice) if normalise else 1)
            for choice in row["choices"]
        ]
    )


def mistakes(report):
    return sorted(report.confusions[0].examples, key=lambda mistake: mistake.index)


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize("normalise", [False, True])
def test_every_figure_is_the_twins(normalise, architecture):
    # One choice begins another, and the prefix rule must not apply.
    data = [*ROWS, {"question": "big fox", "choices": ["dog", "dog cat", "the dog"], "gold": 1}]
    report = errors(data, normalise=normalise, architecture=architecture)
    how = {"normalise": normalise, "architecture": architecture}
    right = [scores(row, **how).argmax() == row["gold"] for row in data]
    assert report.accuracy == report.accuracies[normalise] == np.mean(right)
    assert len(mistakes(report)) == right.count(False) > 2
    blind = []
    for mistake in mistakes(report):
        row, e = data[mistake.index], mistake.explanation
        picked, words = scores(row, **how).argmax(), row["question"].split()

        def margin(question, row=row, picked=picked):
            return np.subtract(*scores(row, question, **how)[[picked, row["gold"]]])

        assert [option.score for option in mistake.options] == pytest.approx(
            scores(row, **how), abs=1e-3
        )
        assert [unit.text for unit in e.units] == words
        assert e.margin == pytest.approx(margin(None), abs=1e-3)
        deleted = [margin(" ".join(words[:n] + words[n + 1 :])) for n in range(len(words))]
        assert e.scores == pytest.approx(e.margin - np.array(deleted), abs=1e-3)
        blind.append(margin("") > 0)
    assert report.prior_share == np.mean(blind)


def test_a_line_is_deleted_from_right_and_wrong_rows():
    def margins(template):
        table = [(scores(row, template=template), row["gold"]) for row in ROWS]
        return np.array([own[gold] - np.delete(own, gold).max() for own, gold in table])

    parts = {part.text: part for part in errors().prompt_parts}
    before, after = margins(TEMPLATE), margins(TEMPLATE.removeprefix("So\n\n"))
    assert set(parts) == {"So", "A:"} and (part := parts["So"]).rows == len(ROWS)
    assert part.value == pytest.approx((before - after).mean(), abs=1e-3)
    assert part.low < part.value < part.high
    assert (part.fixes, part.breaks) == (
        sum((before < 0) & (after > 0)),
        sum((before > 0) & (after < 0)),
    )


def test_lettered_options_are_scored_and_rotated():
    def pick(row, choices):
        listed = "\n".join(map("{}. {}".format, "ABC", choices))
        return np.argmax([likelihood(f"{row['question']}\n{listed}\nA:", f" {n}") for n in "ABC"])

    report, follows = errors(template="{question}\n{choices}\nA:"), []
    for mistake in mistakes(report):
        row = ROWS[mistake.index]
        picked, words = pick(row, row["choices"]), " ".join([row["question"], *row["choices"]])
        assert mistake.explanation.fact == f" {'ABC'[picked]}"
        assert [unit.text for unit in mistake.explanation.units] == words.split()
        turn = 1 if (picked - 1) % 3 != row["gold"] else 2
        follows.append(pick(row, np.roll(row["choices"], turn)) == picked)
    assert report.position_share == np.mean(follows)


def letter(row):
    return "ABC"[row["gold"]]


FORMS = {
    "printed": lambda row: {"choices": str(np.array(row["choices"])), "gold": row["gold"]},
    "labelled": lambda row: {
        "choices": {"text": row["choices"], "label": [*"123"]},
        "answerKey": str(row["gold"] + 1),
    },
    "objects": lambda row: {
        "options": [
            {"text": text, "label": n} for text, n in zip(row["choices"], "ABC", strict=True)
        ],
        "answer": letter(row).lower(),
    },
    "letters": lambda row: dict(
        zip("ABCD", [*row["choices"], ""], strict=True), Answer=letter(row)
    ),
    "ans": lambda row: (
        {f"ans{n}": c for n, c in enumerate(row["choices"])} | {"label": row["gold"]}
    ),
    "from 1": lambda row: (
        {f"Option {n}": c for n, c in enumerate(row["choices"], 1)} | {"answer": row["gold"] + 1.0}
    ),
    "text": lambda row: {"choices": row["choices"], "answer": row["choices"][row["gold"]]},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_same_report(form, tmp_path):
    data = [{"question": row["question"], **FORMS[form](row)} for row in ROWS[:6]]
    with (file := tmp_path / "rows.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, data[0])
        writer.writeheader()
        writer.writerows(data)
    wanted = [mistake.options for mistake in mistakes(errors(ROWS[:6]))]
    for source in (data, file):
        assert [mistake.options for mistake in mistakes(errors(source))] == wanted


def test_columns_listed_in_the_template_are_lettered_as_the_list_is():
    data = [{"question": row["question"], **FORMS["letters"](row)} for row in ROWS[:6]]
    named = errors(data, template="{{ question }}\nA. {A}\nB. {B}\nC. {C}\nD. {D}\nA:")
    listed = errors(ROWS[:6], template="{question}\n{choices}\nA:")
    assert [m.explanation for m in mistakes(named)] == [m.explanation for m in mistakes(listed)]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"gold": 1}, {}, "'from-0'` or `label_format='from-1'"),
        ({"gold": 0, "choices": ["1", "0"]}, {}, "'from-0'` or `label_format='text'"),
        ({"gold": "none"}, {}, "no choice's index, letter or text"),
        ({"choices": ["one"]}, {}, "two choices or more"),
        ({}, {"template": "{qestion}"}, "Did you mean 'question'"),
        ({}, {"template": "{question} {gold}"}, "gives away the answer"),
        ({}, {"template": "A:"}, "names no question"),
        ({}, {"choices_column": "absent"}, "no column 'absent'"),
    ],
)
def test_what_is_ambiguous_is_refused_before_the_model_loads(change, options, message):
    with pytest.raises(rather.RatherError, match=message):
        data = [row | change for row in ROWS]
        rather.errors(lambda: pytest.fail("loaded"), data, **{"template": TEMPLATE} | options)


def test_rows_that_cannot_be_used_or_explained_are_counted_with_their_reasons():
    twins = {"question": "the cat", "choices": ["dog", "dog"], "gold": 1}
    report = errors(
        [
            *ROWS,
            ROWS[0] | {"gold": 7},
            ROWS[0] | {"choices": ["a", ""]},
            ROWS[0] | {"question": ""},
            twins,
        ]
    )
    assert (report.scored, report.bad, report.unexplained) == (len(ROWS) + 1, 3, 1)
    told = " ".join(reason.text for reason in report.reasons)
    assert all(text in told for text in ("names none", "2 is empty", "question is", "same text"))
    assert "names none" in str(report)


def test_what_every_cell_begins_with_is_not_scored():
    data = [row | {"question": f"Quiz: {row['question']}"} for row in ROWS]
    for mistake in mistakes(errors(data, template=None)):
        assert [u.text for u in mistake.explanation.units] == ROWS[mistake.index][
            "question"
        ].split()


def test_a_control_token_in_a_cell_is_text():
    end = tiny.parts("gpt2", "causal-lm")[1].eos_token
    data = [{"question": f"a {end} cat", "choices": ["dog", "fox"], "gold": n} for n in (0, 1)]
    (mistake,) = mistakes(errors(data))
    assert end in "".join(unit.text for unit in mistake.explanation.units)


def test_a_chats_reply_and_its_system_lines():
    lm, asked = (
        tiny.model("llama", "causal-lm"),
        {"system": "the dog\na cat", "template": "{question}"},
    )
    report = errors(architecture="llama", **asked)
    assert {part.text for part in report.prompt_parts} == {"the dog", "a cat"}
    e, row = (mistake := mistakes(report)[0]).explanation, ROWS[mistake.index]
    same = lm.explain(row["question"], e.fact, e.foil, system=asked["system"], segment="user")
    assert e.foil == row["choices"][row["gold"]] and e.scores == pytest.approx(
        same.scores, abs=1e-3
    )


def test_a_shared_beginning_is_computed_once_for_all_parts(monkeypatch):
    lm, calls, real = tiny.model("llama", "causal-lm"), [], Network._call
    lm.explain("a dog")
    (quiz,) = lm.backend.tokenizer.ids(["quiz"])[0][-1:]
    monkeypatch.setattr(
        Network, "_call", lambda *a: calls.append(a[1].inputs["input_ids"]) or real(*a)
    )
    data = [row for row in rows(12) if "quiz" not in str(row)]
    errors(data, architecture="llama", template="quiz the {question} A:", part_size=2)
    # Once where a few rows are tried first, and once for the job.
    assert sum(int((ids == quiz).sum()) for ids in calls) == 2 < len(calls)


def test_a_stopped_job_resumes_to_the_same_report_and_opens_everywhere(cli, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    model, out = tiny.save(tmp_path / "lm", "gpt2", "causal-lm"), tmp_path / "out"
    command = "errors", model, file, "--template", TEMPLATE.replace("\n", "\\n"), "--out", out
    whole = cli(*command, "--part-size", 2, "--json")
    for part in sorted(out.glob("parts/*"))[1::2]:
        part.unlink()
    assert cli(*command, "--part-size", 2, "--json").out == whole.out
    report = rather.ErrorReport.from_dict(json.loads(whole.out))
    assert report.accuracy == errors().accuracy and "without the question" in cli("show", out).out
    assert "normalise False, not True" in cli(*command, "--part-size", 2, "--normalise").err

    first, frame = mistakes(report)[0], rather.read_run(out).to_frame()
    assert len(frame) == len(ROWS) and frame["margin"].count() == report.mistakes
    with (out / "mistakes.csv").open(encoding="utf-8-sig") as stream:
        row, cells = ROWS[first.index], next(csv.DictReader(stream))
    assert (cells["text"], cells["gold"]) == (row["question"], row["choices"][row["gold"]])
    shown = SavedRun(out).rows(RowQuery())["rows"][0]
    assert "So" not in str(shown["display"]) and "Q:" in str(shown["display"])
    asked = shown["question"]
    again = rather.load(model).explain(asked["input"], asked["fact"], asked["foil"], exact=True)
    assert again.margin == pytest.approx(first.explanation.margin, abs=1e-3)


def test_a_classifier_reads_such_columns_as_any_others():
    data = [{"text": row["question"], "label": 0, "a": "x", "b": "y"} for row in ROWS]
    assert not rather.errors(tiny.model("bert", "classifier"), data).choices
    with pytest.raises(rather.RatherError, match="writes text"):
        rather.errors(tiny.model("bert", "classifier"), ROWS, template=TEMPLATE)


def test_choices_stay_text_on_the_page():
    data = [{"question": "a cat", "choices": ["<i>x", "<i>y"], "gold": n} for n in (0, 1)]
    page = errors(data, template="<i>\n{question}").to_html()
    assert "&lt;i&gt;x" in page and "<i>x" not in page and "<i><" not in page


def test_a_word_that_every_row_has_is_no_driver():
    # It comes once or twice, so it is not the template's.
    data = [
        row | {"question": f"{row['question'].split()[0]}{' quiz' * (1 + n % 2)}"}
        for n, row in enumerate(rows(20))
    ]

    def terms(data):
        return [term.text for term in errors(data).confusions[0].terms]

    assert "quiz" in terms([*data, ROWS[0] | {"question": "a cat"}]) and "quiz" not in terms(data)
