"""Each way of saving a preference gives the same query and the same two texts."""

import pandas as pd
import pytest

import rather
from rather.tables import read_examples
from rather.tables.examples import with_rivals
from tests import tiny


def said(*texts, names=("role", "content"), roles=("user", "assistant")):
    return [dict(zip(names, (roles[n % 2], t), strict=True)) for n, t in enumerate(texts)]


def shared(*texts):
    return said(*texts, names=("from", "value"), roles=("human", "gpt"))


def transcript(*texts):
    return "".join(f"\n\n{('Human', 'Assistant')[n % 2]}: {t}" for n, t in enumerate(texts))


def forms(start, right, wrong):
    chats = {"chosen": said(*start, right), "rejected": said(*start, wrong)}
    replies = {side: chat[-1:] for side, chat in chats.items()}
    return {
        "whole chats": chats,
        "whole chats and a prompt": {"prompt": start[0], **chats, "messages": chats["chosen"]},
        "a chat and replies": {"prompt": said(*start), **replies},
        "a start and the rest": {"prompt": said(start[0])} | {k: c[1:] for k, c in chats.items()},
        "a start and a last turn": {"prompt": said(*start[:-1]) or start[0]}
        | {side: chat[-2:] for side, chat in chats.items()},
        "transcripts": {"chosen": transcript(*start, right), "rejected": transcript(*start, wrong)},
        "a transcript": {"prompt": transcript(*start, ""), "chosen": right, "rejected": wrong},
        "ShareGPT": {
            "conversations": shared(*start),
            "chosen": shared(*start, right)[-1],
            "rejected": shared(*start, wrong)[-1],
        },
        "whole ShareGPT": {"chosen": shared(*start, right), "rejected": shared(*start, wrong)},
    }


@pytest.mark.parametrize("start", [["Who?"], ["Hi", "Hello.\n\nYes?", "Who?"]])
@pytest.mark.parametrize("form", forms(["a"], "b", "c"))
def test_every_form_of_a_preference(form, start, tmp_path):
    row = forms(start, "A cat.", "A dog.")[form]
    pd.DataFrame([row]).to_csv(tmp_path / "rows.csv")
    as_text = start[0] if len(start) == 1 else transcript(*start).strip()
    for data in ([row], tmp_path / "rows.csv"):
        for chats, expected in ((True, said(*start)), (False, as_text)):
            (e,) = with_rivals(read_examples(data), chats)
            assert (e.input, e.fact, e.foil, e.problem) == (expected, "A cat.", "A dog.", None)


def test_chats_that_part_earlier_are_a_bad_row():
    good = forms(["a"], "b", "c")["transcripts"]
    _, bad = read_examples([good, good | {"rejected": transcript("other", "c")}])
    assert "differ before their last reply" in bad.problem


@pytest.fixture
def ranker():
    return rather.wrap(
        lambda pairs: [t.count("cat") - len(t) / 99 for _, t in pairs], task="ranker"
    )


def test_lists_of_texts_are_judged_by_the_best_of_each(ranker, tmp_path):
    rows = [
        {"query": "Who?", "pos": ["a dog", "cat cat"], "neg": ["a cat", "a key"]},
        {"query": "Why?", "pos": ["a cat"], "neg": ["a key", "cat cat cat", "no"]},
    ]
    pd.DataFrame(rows).to_csv(path := tmp_path / "rows.csv")
    sides = [(e.fact, e.foil) for e in rather.run(ranker, path, tmp_path / "run")]
    assert sides == [("cat cat", "a cat"), ("a cat", "cat cat cat")]
    assert rather.errors(ranker, path, tmp_path / "errors").accuracy == 0.5


def test_a_ranker_without_chats_reads_them_as_text(ranker, tmp_path):
    rows = [forms(["Who?"], "a cat", "a dog")["whole chats"]]
    (explanation,) = rather.run(ranker, rows, tmp_path / "run")
    assert explanation.to_dict() == ranker.explain("Who?", "a cat", "a dog").to_dict()
    assert rather.errors(ranker, rows, tmp_path / "errors").accuracy == 1


def test_a_reward_model_reads_a_transcript_as_a_chat(tmp_path):
    ranker = rather.wrap(*tiny.build("llama", "classifier", labels=["LABEL_0"]), task="ranker")
    start = ["Is it", "No", "Is he"]
    (e,) = rather.run(ranker, [forms(start, "a cat", "a dog")["transcripts"]], tmp_path / "run")
    assert e.margin == pytest.approx(
        ranker.explain(said(*start), "a cat", "a dog").margin, abs=1e-5
    )
