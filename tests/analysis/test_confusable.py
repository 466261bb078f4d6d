import json
import re

import numpy as np
import pytest
import torch

import rather
from rather.models.hf import causal
from rather.rows.corpus import Corpus, Sample, detokenised
from tests import tiny

LINES = [
    "Can you stop the dog from barking or crying at the cat?",
    "He said that the cat was walking to the dogs, and the dog was not.",
    "dog",
    "It is a good day, and the (cat is here) or the dog is not a cat-like dog.",
    "She said that the house is a good house to go to.",
]


def by_hand(network, tokenizer, words, lines):
    """P(a, b) from one plain forward pass for each line."""
    ids = {w: tokenizer(f"a {w}", add_special_tokens=False).input_ids[-1] for w in words}
    sums, positions = {a: dict.fromkeys(words, 0.0) for a in words}, 0
    for line in lines:
        encoded = tokenizer(line, return_offsets_mapping=True)
        with torch.no_grad():
            after = network(torch.tensor([encoded.input_ids])).logits[0].softmax(-1)
        whole = {found.end(): found[0] for found in re.finditer(r"\w+(-\w+)*", line)}
        for n in range(1, len(encoded.input_ids)):
            positions += 1
            a = whole.get(encoded.offset_mapping[n][1])
            if a in ids and encoded.input_ids[n] == ids[a]:
                for b in words:
                    sums[a][b] += float(after[n - 1, ids[b]])
    return {a: {b: sums[a][b] / positions for b in words} for a in words}, positions


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gemma2", "bloom"])
def test_pairs_equal_a_plain_forward_pass(architecture, monkeypatch):
    monkeypatch.setattr(causal, "_HELD", 500)  # several groups of rows
    result = rather.confusable(tiny.model(architecture, "causal-lm"), LINES, top=10_000)
    words = {word for pair in result.pairs for word in (pair.a, pair.b)}
    expected, positions = by_hand(*tiny.parts(architecture, "causal-lm"), words, LINES)
    assert result.positions == positions
    assert len(result.pairs) == len(words) * (len(words) - 1) // 2 > 100
    for pair in result.pairs:
        assert pair.b_for_a == pytest.approx(expected[pair.a][pair.b], rel=2e-3)
        assert pair.a_for_b == pytest.approx(expected[pair.b][pair.a], rel=2e-3)
    scores = [min(pair.b_for_a, pair.a_for_b) for pair in result.pairs]
    assert scores == sorted(scores, reverse=True)
    few = rather.confusable(tiny.model(architecture, "causal-lm"), LINES, top=3)
    assert few.pairs == result.pairs[:3]


def test_part_of_a_longer_word_is_not_that_word():
    result = rather.confusable(tiny.model("gpt2", "causal-lm"), LINES, top=10_000)
    counts = {pair.a: pair.a_count for pair in result.pairs}
    assert (counts["dog"], counts["cat"]) == (
        4,
        2,
    )  # not "dogs", "(cat", "cat-like" or a first word


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_a_line_past_the_models_limit_is_read_in_overlapping_rows(architecture):
    network, tokenizer = tiny.parts(architecture, "causal-lm")
    words = np.random.default_rng(0).choice(["dog", "cat", "the"], 300).tolist()
    ids = tokenizer(" ".join(words)).input_ids
    known = tiny.model(architecture, "causal-lm").backend.vocabulary()
    asked = {word: known.words()[word] for word in ("dog", "cat", "the")}
    (found,) = known.predictions([" ".join(words)], asked, bos=False)
    assert found.positions == len(found.true) == len(ids) - 1
    start = ids[: len(ids) - 300]
    with torch.no_grad():
        last = network(torch.tensor([start + ids[len(start) - 129 : -1]])).logits[0, -1].softmax(-1)
    np.testing.assert_allclose(found.probabilities[-1], last[list(asked.values())], rtol=2e-3)


@pytest.mark.slow
def test_the_examples_are_real_and_run_accepts_them(cli, tmp_path):
    model, corpus = tiny.save(tmp_path / "m", "gpt2", "causal-lm"), tmp_path / "corpus.txt"
    corpus.write_text("\n".join(LINES))
    table, page = tmp_path / "examples.csv", tmp_path / "pairs.html"
    options = "--vocabulary", 6, "--context-tokens", 5, "--export", table, "--html", page, "--json"
    ran = cli("confusable", model, corpus, *options)
    assert ran.code == 0 and "fewer than 10 times" in ran.err
    saved = json.loads(ran.out)
    assert saved["words"] == 6 and list(saved["examples"][0]) == ["text", "fact", "foil"]
    for each in saved["examples"]:
        assert any(f"{each['text']} {each['fact']}" in line for line in LINES)
        assert len(tiny.gpt_tokenizer()(each["text"]).input_ids) <= 5
    assert cli("run", model, table, "--out", tmp_path / "run").code == 0
    assert rather.read_run(tmp_path / "run").summary().explained == len(saved["examples"]) > 0

    (tmp_path / "pairs.json").write_text(ran.out)
    assert "b for a" in cli("show", tmp_path / "pairs.json").out
    assert saved["examples"][0]["fact"] in page.read_text()
    assert len(rather.read(tmp_path / "pairs.json").to_frame()) == 15


@pytest.mark.parametrize(
    ("task", "lines", "options", "message"),
    [
        ("classifier", LINES, {}, "causal language model"),
        ("causal-lm", ["zzz", "dog"], {}, "fewer than two"),
        ("causal-lm", ["zzz"], {}, "fewer than two"),
        ("causal-lm", LINES, {"vocabulary": 10**6}, "at most 10,000"),
        ("causal-lm", LINES, {"chat": True}, "not for confusable"),
        ("causal-lm", LINES, {"export": "pairs.doc"}, ".jsonl"),
    ],
)
def test_refusals(task, lines, options, message):
    with pytest.raises(rather.RatherError, match=message):
        rather.confusable(tiny.model("gpt2", task), lines, **options)


def test_wikitext_is_joined_up_with_a_note():
    raw = 'A guest @-@ star ( 1 @,@ 000 ) said " Teddy \'s Story . " , at 5 % ; a .5 win .'
    assert detokenised(raw) == 'A guest-star (1,000) said "Teddy\'s Story.", at 5%; a .5 win.'
    notes = []
    assert list(Corpus([" = = Life = = ", raw], None, {"note": notes.append})) == [
        "Life",
        detokenised(raw),
    ]
    assert "`detokenise=False`" in notes[-1]
    assert list(Corpus([raw], False, {"note": notes.append})) == [raw]
    assert list(Corpus(["as , written"], None, {"note": notes.append})) == ["as , written"]


def test_a_context_ends_just_before_the_whole_word():
    lines = ["then the hen said he left", "so he's (he) He", "he", "a b c d, e f he", "x\ny z he"]
    found = Corpus(lines * 2, None, {}).contexts(["he"], 9, least=2, most=3, seed=0)
    assert sorted(found["he"]) == ["e f", "the hen said", "y z"]


def test_a_sample_depends_on_the_seed_and_not_on_the_order():
    def drawn(items, seed):
        sample = Sample(10, seed)
        for item in items:
            sample.add(item)
        return sample.items()

    assert drawn(range(500), 0) == drawn([*range(499, -1, -1)] * 2, 0) != drawn(range(500), 1)
    assert len(set(drawn(range(500), 0))) == 10
