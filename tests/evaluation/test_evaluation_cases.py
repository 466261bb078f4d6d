import importlib.util
import json

import pytest

import rather
from rather import RatherError
from rather.features.evaluation import evidence
from rather.features.evaluation.cases import Cases
from rather.features.evaluation.evidence import MinimalPair, find_evidence
from tests import tiny

needs_parser = pytest.mark.skipif(
    not importlib.util.find_spec(evidence.PIPELINE), reason="no English spaCy pipeline"
)


def blimp(before, good, bad, after, term, **more):
    return {
        "sentence_good": f"{before} {good}{after}",
        "sentence_bad": f"{before} {bad}{after}",
        "one_prefix_prefix": before,
        "one_prefix_word_good": good,
        "one_prefix_word_bad": bad,
        "linguistics_term": term,
        "UID": term,
        "one_prefix_method": True,
        **more,
    }


NOUNS = blimp("That cat likes that red", "book", "books", ".", "determiner_noun_agreement")
PAIR = {"good": "The keys to it are here.", "bad": "The keys to it is here.", "evidence": "keys"}


def read(data, architecture="gpt2", task="causal-lm", **options):
    evidence = options.pop("evidence_format", "offsets")
    return Cases(tiny.model(architecture, task), data, evidence, options)


def evidence_of(case):
    return [(unit.segment, unit.start, unit.text) for unit in case.evidence]


@pytest.mark.parametrize(
    ("bad", "pair"),
    [
        ("The dog bark loudly.", ("The dog ", "barks", "bark", " loudly.")),
        ("The dog does bark loudly.", ("The dog ", "barks", "does bark", " loudly.")),
        ("The dogs barks softly.", ("The ", "dog barks loudly", "dogs barks softly", ".")),
        ("The dog barks not loudly.", ("The dog barks ", "loudly", "not loudly", ".")),
        ("The dog barks loudly", ("The dog barks ", "loudly.", "loudly", "")),
    ],
)
def test_a_pair_is_cut_at_whole_words(bad, pair):
    assert MinimalPair.of("The dog barks loudly.", bad) == pair


def test_the_rule_takes_the_nearest_determiner_by_offset():
    (case,) = read([NOUNS]).usable
    assert (case.question["fact"], case.question["foil"]) == ("book", "books")
    assert evidence_of(case) == [(0, 15, "that")]


@needs_parser
@pytest.mark.parametrize(
    ("term", "before", "rest", "word"),
    [
        ("anaphor_agreement", "Many teenagers were helping ", "themselves.", "teenagers"),
        ("s-selection", "The guest was greeted by some ", "waiters.", "greeted"),
        ("subject_verb_agreement", "A picture of the lakes ", "has vanished.", "picture"),
        ("npi_licensing", "Even the old trucks have ", "often slowed.", "Even"),
    ],
)
def test_the_rules(term, before, rest, word):
    start = before.index(word)
    assert find_evidence(term, before + rest, len(before)) == (start, start + len(word))


def test_a_missing_parser_stops_the_run_and_names_the_fix(monkeypatch):
    monkeypatch.setattr(evidence, "PIPELINE", "not_installed")
    evidence._parser.cache_clear()
    row = blimp("The dogs", "bark", "barks", ".", "subject_verb_agreement")
    with pytest.raises(RatherError, match="spacy download"):
        read([NOUNS, row])
    assert read([{**row, "target": "dogs"}]).usable


def test_every_row_is_used_or_counted():
    rows = [
        {**NOUNS, "target": "red"},
        {**NOUNS, "target": "NA"},
        {**NOUNS, "target": ""},
        {**NOUNS, "target": "dog"},
        {**NOUNS, "target": "red", "one_prefix_method": False},
        blimp("Dogs", "bark", "barks", ".", "subject_verb_agreement", target="Dogs"),
    ]
    cases = read(rows)
    assert [case.line for case in cases.usable] == [1]
    reasons = {each.lines: each.text for each in cases.skipped.commonest()}
    assert reasons.keys() == {(2, 3), (4,), (5,), (6,)}
    assert "occurs 0 times" in reasons[4,]
    assert "one word" in reasons[6,]


def test_a_pair_becomes_the_question_that_each_kind_of_model_takes():
    (causal,) = read([PAIR]).usable
    assert causal.question == {"input": "The keys to it ", "fact": "are", "foil": "is"}

    (masked,) = read([{**PAIR, "evidence": [[4, 8], [19, 23]]}], "bert", "masked-lm").usable
    assert masked.question["input"] == "The keys to it [MASK] here."
    assert evidence_of(masked) == [(0, 4, "keys"), (0, 22, "here")]

    (translated,) = read([{**PAIR, "text": "Les clés"}], "t5", "seq2seq").usable
    assert translated.question["prefix"] == "The keys to it "
    assert evidence_of(translated) == [(1, 4, "keys")]


@pytest.mark.parametrize(
    "cell",
    [
        "bad",
        ["bad"],
        [2, 5],
        [[2, 5]],
        [[0, 2, 5]],
        [{"start": 2, "end": 5}],
        '["bad"]',
        "[[2, 5]]",
    ],
)
def test_ways_to_write_a_rationale(cell):
    rows = [{"text": "a bad film", "label": "neutral", "rationale": cell}]
    (case,) = read(rows, "bert", "classifier").usable
    assert (case.question["fact"], evidence_of(case)) == ("neutral", [(0, 2, "bad")])


@pytest.mark.parametrize("cell", ["a", [0, 1, 1], [[2, 50]], "[1, ", [None], [], {"start": 1}])
def test_doubtful_evidence_is_never_guessed(cell):
    cases = read([{"text": "a film, a book", "evidence": cell}], "bert", "classifier")
    assert not cases.usable
    assert len(cases.skipped.commonest()) == 1


def test_a_folder_is_read_file_by_file_up_to_the_limit(tmp_path):
    for name in ("first", "second"):
        rows = [{**PAIR, "evidence": None}, PAIR, PAIR, PAIR]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "README.md").write_text("Two files.")
    found = [(case.group, case.line) for case in read(tmp_path, limit=2).usable]
    assert found == [("first", 2), ("first", 3), ("second", 2), ("second", 3)]


@pytest.mark.parametrize(
    ("rows", "model", "options", "message"),
    [
        ([PAIR], ("bert", "classifier"), {}, "need a language model"),
        ([PAIR], ("t5", "seq2seq"), {}, "needs a source text"),
        ([{"text": "a b"}], (), {}, "`evidence_column`"),
        ([{"text": "a b", "x": "a"}], (), {"good_column": "x"}, "both"),
        ([PAIR], (), {"evidence_colum": "x"}, "Did you mean 'evidence_column'"),
        ([PAIR], (), {"limit": 0}, "at least 1"),
    ],
)
def test_refusals_name_the_fix(rows, model, options, message):
    with pytest.raises(RatherError, match=message):
        rather.evaluate_alignment(tiny.model(*model or ("gpt2", "causal-lm")), rows, **options)
