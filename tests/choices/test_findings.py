"""Habits and the prompt's parts: what is found, and how often nothing is."""

import numpy as np
import pytest

import rather
from rather.core.question import Question
from rather.features.errors.habits import ChoiceCounts
from rather.features.errors.judge import parting
from rather.features.errors.prompt_parts import SAMPLED, is_sampled, prompt_parts
from rather.features.errors.result import Habit
from rather.rows.prompts import parts_of, without
from rather.tables import read_table
from rather.tables.logs import logged_table
from rather.tables.posed import Written
from tests import tiny
from tests.choices.twin import rows


def habits(draw, pick):
    records = []
    for _ in range(40):
        texts, gold = ["x" * size for size in draw.integers(1, 9, 4)], int(draw.integers(4))
        picked = pick([n for n in range(4) if n != gold], texts)
        choices = {"texts": texts, "gold": [gold], "picked": int(picked)}
        records.append({"predicted": 1, "logged_right": None, "choices": choices})
    return {habit.name: habit for habit in ChoiceCounts(records).fields()["habits"]}


def test_a_habit_is_found_and_chance_is_not():
    draw = np.random.default_rng(0)
    short = habits(draw, lambda wrong, texts: min(wrong, key=lambda n: len(texts[n])))
    assert short["shortest"].clear and short["shortest"].share > 0.7 > short["shortest"].expected
    assert not short["longest"].clear
    trials = [habits(draw, lambda wrong, _: draw.choice(wrong)) for _ in range(40)]
    assert sum(any(habit.clear for habit in trial.values()) for trial in trials) <= 2
    assert np.mean([t["first"].share - t["first"].expected for t in trials]) == pytest.approx(
        0, abs=0.03
    )


def test_a_harmful_part_is_first_and_noise_is_not_called_harmful():
    draw, first, accused = np.random.default_rng(0), 0, 0
    for _ in range(40):
        records = [
            {
                "margin": m,
                "parts": {**{n: m + draw.normal(0, 0.3) for n in "abcde"}, "bad": m + 0.6},
            }
            for m in draw.normal(0, 1, 100)
        ]
        top, *others = prompt_parts(records)
        first += top.text == "bad" and top.clear and top.high < 0
        accused += any(part.clear and part.fixes > part.breaks for part in others)
    assert first >= 38 and accused <= 2


def test_a_large_file_is_sampled():
    assert all(is_sampled(n, SAMPLED) for n in range(SAMPLED))
    assert 0.8 * SAMPLED < sum(is_sampled(n, 20_000) for n in range(20_000)) < 1.2 * SAMPLED


def turn(role, text):
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


@pytest.mark.parametrize(
    ("head", "example", "tail"),
    [
        ("Be brief.\nBe kind.\n\n", "Q: {}\nA: yes\n\n", "Q: OWN\nA:"),
        ("Be brief.\nBe kind.\n", "Q: {}\n\nA: yes\n", "Q: OWN\n\nA:"),
        ("Be brief.\nBe kind.\n\n", "{}\nA: yes\n\n", "OWN\nA:"),
        (
            turn("system", "Be brief.\nBe kind."),
            turn("user", "{}\nA:") + turn("assistant", "yes"),
            turn("user", "OWN\nA:") + "<|im_start|>assistant",
        ),
    ],
)
def test_an_example_is_one_part_and_deleting_it_is_as_if_it_was_never_written(head, example, tail):
    question = Question.of(text := head + example.format("one") + example.format("two") + tail)
    parts = parts_of(question, [(0, text.index("OWN"), text.index("OWN") + 3)])
    brief, kind, one, two, cue = parts
    assert (brief, kind, cue) == ("Be brief.", "Be kind.", "A:")
    assert without(question, parts[one]).input == head + example.format("two") + tail
    assert without(question, parts[two]).input == head + example.format("one") + tail
    assert without(question, parts[brief]).input == text.replace("Be brief.\n", "")


def test_an_example_of_two_messages_is_one_part():
    roles = ("system", "user", "assistant", "user")
    chat = [{"role": role, "content": f"{role} {n}"} for n, role in enumerate(roles)]
    parts = parts_of(question := Question.of(chat), [(3, 0, 6)])
    assert list(parts) == ["system 0", "user 1\nassistant 2"]
    assert without(question, parts["user 1\nassistant 2"], drop_empty=True).input == chat[::3]


@pytest.mark.parametrize("system", [None, "a fox"])
def test_a_prompted_classifiers_lines_are_deleted_as_by_retyping(system):
    lm, labels = tiny.model("llama", "causal-lm"), ["dog", "cat"]
    data = [{"text": row["question"], "label": labels[row["gold"] % 2]} for row in rows(8)]

    def margins(template, system):
        table = lm.as_classifier(template, labels, system=system, chat=bool(asked)).predict(
            [row["text"] for row in data]
        )
        signs = [1 if row["label"] == "dog" else -1 for row in data]
        return np.subtract(*np.log(table.probabilities).T) * signs

    asked, template = system, "the key\nis big\nQ: {text} A:"
    report = rather.errors(lm.as_classifier(template, labels, system=system), data, ngrams=1)
    wanted = {
        "the key": ("is big\nQ: {text} A:", system),
        "is big": ("the key\nQ: {text} A:", system),
    }
    wanted |= {system: (template, None)} if system else {}
    before = margins(template, system)
    assert {part.text: part.value for part in report.prompt_parts} == pytest.approx(
        {text: (before - margins(*edited)).mean() for text, edited in wanted.items()}, abs=1e-3
    )
    assert "deleted in turn, from all 8 rows" in " ".join(str(report).split())


@pytest.mark.parametrize(
    ("written", "parted"),
    [
        (Written(" New York", "New York", "New Delhi"), (" New", " York", " Delhi")),
        (Written(" 9 + 8 = 17. So 17.", "17", "18"), (" 9 + 8 = 17. So", " 17", " 18")),
        (Written(" It is 1,200.5", "1,200.5", "1,300"), (" It is", " 1,200.5", " 1,300")),
        (Written("ANSWER: B", "B", "C"), ("ANSWER:", " B", " C")),
        (Written("I think B", "", "ANSWER: C"), ("", "I", "ANSWER")),
        (Written(" no idea", "[invalid]", "4"), ("", " no", " 4")),
        (Written(" Oslo city", "Oslo city", "Oslo", "\n"), (" Oslo", " city", "\n")),
        (Written("Oslo", "Oslo", "Oslo city"), ("Oslo", "", " city")),
        (Written(" It is $1,800.", "$1800.", "20"), (" It is $", "1,800", "20")),
        (Written(" John Lee", "John Lee", "john ray"), (" John", " Lee", " ray")),
        (Written(" John", "John", "john"), ("", " John", " john")),
    ],
)
def test_an_answer_is_contrasted_where_it_first_differs(written, parted):
    assert parting(written) == parted


def test_reasoning_without_an_answer_is_not_contrasted_at_its_first_word():
    with pytest.raises(rather.RatherError, match="No short answer"):
        parting(Written(" So we add them." * 9, "[invalid]", "18"))


def test_a_model_that_always_says_yes_has_a_habit():
    choices = {"texts": ["no", "yes"], "picked": 1}
    records = [
        {"predicted": 1 - gold, "logged_right": None, "choices": choices | {"gold": [gold]}}
        for gold in (0, 1) * 15
    ]
    found = {habit.name: habit for habit in ChoiceCounts(records).fields()["habits"]}
    assert found["last"] == Habit("last", 1, 0.5, True) and not found["first"].clear


def logged(context, **cells):
    requests = [[context, " A"], [context, " B"]]
    row = {"doc_id": 0, "arguments": requests, "filtered_resps": [["-1"], ["-2"]], "target": "0"}
    quiz = logged_table(read_table([row | cells]))
    return quiz.pose(next(iter(quiz.table)))


@pytest.mark.parametrize(
    ("before", "question"),
    [
        ("Is it old?\nA. no\nB. yes\nAnswer: B\n\n", "Glycolysis is:"),
        ("<s>[INST] Is it old? [/INST] yes</s>[INST] ", "Is it a new one?"),
    ],
)
def test_a_logged_rows_own_text_begins_with_its_question(before, question):
    options = ["the splitting of a sugar", "the making of a fat"]
    text = f"{before}{question}\nA. {options[0]}\nB. {options[1]}\nAnswer:"
    _, start, end = logged(text, doc={"question": question, "choices": options}).fields[0]
    assert text[start:end].strip() == question


def test_a_generated_answer_follows_its_prompt_as_logged():
    cells = {"arguments": [["Q\n", {}]], "resps": [["a"]], "filtered_resps": ["a"]}
    assert logged("", **cells, exact_match=0.0).input == "Q\n"
    with pytest.raises(rather.RatherError, match="matches a target"):
        logged("", **cells, metrics=["prompt_level_strict_acc"], prompt_level_strict_acc=False)
    with pytest.raises(rather.RatherError, match="neither 0 nor 1"):
        logged("Q", acc=0.4)


def test_a_logs_keys_may_come_in_any_order():
    requests = {
        f"gen_args_{n}": {"arg_1": f" {n}", "arg_0": "Q"} for n in sorted(range(12), key=str)
    }
    posed = logged("", arguments=requests, filtered_resps=[[-n] for n in range(12)], acc="1.0")
    assert (posed.input, posed.choices) == ("Q", tuple(map(str, range(12))))
