import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import rather
from rather import RatherError
from tests import tiny

CHAT = [{"role": "user", "content": "stop the dog"}]


def same(found, wanted):
    assert (found.fact, found.foil, found.units) == (wanted.fact, wanted.foil, wanted.units)
    np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "task", "row"),
    [
        ("bert", "classifier", {"input": ("the dog", "a cat"), "foil": "Neutral"}),
        ("gpt2", "causal-lm", {"input": "stop the dog from", "fact": "barking", "foil": "the"}),
        ("llama", "causal-lm", {"input": CHAT, "prefix": "the", "fact": "dog", "foil": "cat"}),
        ("bert", "masked-lm", {"input": "the [MASK] is", "fact": "dog", "foil": rather.REST}),
        ("t5", "seq2seq", {"input": "the dog", "prefix": "a", "fact": rather.any_of("dog", "is")}),
    ],
)
def test_a_run_gives_what_explain_gives(architecture, task, row, tmp_path):
    model = tiny.model(architecture, task)
    rather.run(model, [row], tmp_path, method="input-x-gradient")
    (found,) = rather.read_run(tmp_path)
    same(found, model.explain(**row, method="input-x-gradient"))


@pytest.mark.slow
def test_rows_come_back_in_order_with_the_bad_ones(table, tmp_path):
    model, data = tiny.model("bert", "classifier"), table(60)
    data.write_text(data.read_text() + f"long,{'dog ' * 200}\nlast,the dog\n")
    run = rather.run(model, data, tmp_path / "out", part_size=7)
    rows = list(run.rows())
    assert [(row.index, row.line) for row in rows] == [(n, n + 2) for n in range(62)]
    bad = {row.id: row.problem for row in rows if row.problem}
    assert list(bad) == ["r24", "r49", "long"]
    assert "empty" in bad["r24"] and "truncate" in bad["long"]
    for row, text in zip(rows, pd.read_csv(data).text, strict=True):
        if not row.problem:
            same(row.explanation, model.explain(text))
    with pytest.warns(UserWarning, match="from line 26"):
        assert len(list(run)) == 59
    summary = run.summary()
    assert (summary.explained, summary.bad, summary.problems[0].lines) == (59, 3, (26, 51))
    for pairing in summary.pairings:
        found = [row.explanation for row in rows if row.explanation]
        own = [e.margin for e in found if (e.fact, e.foil) == (pairing.fact, pairing.foil)]
        assert (pairing.rows, pairing.mean_margin) == (len(own), pytest.approx(np.mean(own)))


def test_a_fact_for_all_rows_replaces_the_column_and_says_so(tmp_path):
    rows = [{"text": "the dog", "fact": "neutral", "foil": "contradiction"}]
    run = rather.run(tiny.model("bert", "classifier"), rows, tmp_path, fact="entailment")
    assert [(e.fact, e.foil) for e in run] == [("entailment", "contradiction")]
    assert any("'fact' is not used" in note for note in run.notes)


def test_labels_name_the_files_numbers_and_leave_the_models_alone(cli, checkpoint, tmp_path):
    data = b"text,gold\nthe dog,0\nthe cat,2\nthe keys,-1\n"
    order = "contradiction,neutral,entailment"
    options = "--foil-column", "gold", "--labels", order
    ran = cli("run", checkpoint, "-", "--out", tmp_path, *options, stdin=data)
    assert ran.code == 0 and "'0'        → 'contradiction'" in ran.err
    first, second, third = rather.read_run(tmp_path)
    same(first, rather.load(checkpoint).explain("the dog", foil="contradiction"))
    assert second.foil == "entailment" and "foil" in third.chosen


def test_labels_name_a_model_that_has_no_names_without_changing_it(tmp_path):
    model = rather.wrap(*tiny.build("bert", "classifier", labels=["LABEL_0", "LABEL_1"]))
    (found,) = rather.run(model, [{"text": "the dog", "fact": 1}], tmp_path, labels="no,yes")
    assert (found.fact, found.foil, model.labels) == ("yes", "no", ("LABEL_0", "LABEL_1"))
    assert found.margin == pytest.approx(model.explain("the dog", "LABEL_1").margin, abs=1e-5)


def test_labels_are_the_words_of_a_template(cli, tmp_path):
    folder = tiny.save(tmp_path / "lm", "gpt2", "causal-lm")
    command = "run", folder, "-", "--out", tmp_path / "out", "--labels", "0=dog,1=cat"
    data = b"text,fact\nthe keys,1\n"
    assert "add a --template" in cli(*command, stdin=data).err
    assert cli(*command, "--template", "{text} is a", stdin=data).code == 0
    assert [(e.fact, e.foil) for e in rather.read_run(tmp_path / "out")] == [("cat", "dog")]


@pytest.mark.slow
def test_a_setting_that_fails_every_row_stops_and_can_be_corrected(table, tmp_path):
    model, data, out = tiny.model("bert", "classifier"), table(200), tmp_path / "out"
    with pytest.raises(RatherError, match=r"every row tried has failed.\nUnknown label 'nuetral'"):
        rather.run(model, data, out, foil="nuetral")
    assert rather.run(model, data, out, foil="neutral").summary().explained == 192


def test_a_bad_start_alone_does_not_stop_a_run(tmp_path):
    texts = ["dog " * 200] * 9 + ["the dog"]
    summary = rather.run(tiny.model("bert", "classifier"), texts, tmp_path, part_size=4).summary()
    assert (summary.bad, summary.explained) == (9, 1)


def test_lack_of_memory_stops_a_run_and_marks_no_row_bad(tmp_path):
    network, tokenizer = tiny.build("bert", "classifier")

    def too_small(module, args, kwargs):
        if kwargs["input_ids"].shape[1] > 50:
            raise torch.OutOfMemoryError

    hook = network.register_forward_pre_hook(too_small, with_kwargs=True)
    model, texts = rather.wrap(network, tokenizer), ["the dog", "a cat", "dog " * 60, "the cat"]
    with pytest.raises(RatherError, match="Out of memory"):
        rather.run(model, texts, tmp_path, part_size=2)
    assert [row.index for row in rather.read_run(tmp_path, partial=True).rows()] == [0, 1]
    hook.remove()
    assert rather.run(model, texts, tmp_path, part_size=2).summary().explained == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "erasur"], "Did you mean 'erasure'"),
        (["--foil", "a", "--foil", "b"], "one foil"),
        (["--workers", "2"], "Add --ray"),
        (["--text-column", "body"], "no column 'body'"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(options, message, cli, table, tmp_path):
    ran = cli("run", tmp_path / "no model", table(3), "--out", tmp_path / "out", *options)
    assert ran.code == 2 and message in ran.err and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_show_reports_on_a_run_without_torch(cli, checkpoint, table, tmp_path):
    out = tmp_path / "out"
    assert (
        "29 of 30 rows explained, 1 bad row" in cli("run", checkpoint, table(30), "--out", out).out
    )
    row = rather.Explanation.from_dict(json.loads(cli("show", out, "--line", 3, "--json").out))
    assert row == list(rather.read_run(out).rows())[1].explanation
    assert "is a bad row" in cli("show", out, "--line", 26).err
    assert "end before" in cli("show", out, "--line", 99).err
    (tmp_path / "summary.json").write_text(cli("show", out, "--json").out)
    assert cli("show", tmp_path / "summary.json").out == cli("show", out).out
    script = "import sys; sys.modules['torch'] = None; from rather.cli import main; main()"
    shown = subprocess.run([sys.executable, "-c", script, "show", out], capture_output=True)
    assert b"Facts and foils" in shown.stdout


def test_a_report_keeps_text_as_text(tmp_path):
    labels = ["<b>[red]yes\x1b[2J", "no"]
    model = rather.wrap(lambda texts: [1 / (3 + len(text)) for text in texts], labels=labels)
    rows = [{"text": "<script>alert(1)</script>"}, {"text": "a", "fact": "<img src=x>"}]
    summary = rather.run(model, rows, tmp_path, unit="line").summary()
    page, shown = summary.to_html(), str(summary)
    assert "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
    assert "[red]yes" in shown and "\x1b" not in shown + page
