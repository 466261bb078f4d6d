"""What an error report blames: a label, a word or a length; or nothing, on too few rows."""

import csv
import json
import random
import zlib

import pytest

import rather
from experiments import audit_guards
from rather.features.errors.slices import find_slices
from rather.jobs import Folder
from tests import tiny
from tests.analysis import planted

INTENTS = ["card", "refund", "login", "fees"]


def said(report):
    return " ".join(str(report).split())


def records(rows):
    """From (words, gold, wrong), with filler words that mean nothing."""
    chance = random.Random(0)
    return [
        {"texts": {"text": " ".join([*words, *chance.sample(planted.FILLER, 5)])}, "cells": {}}
        | {"gold": gold, "predicted": gold + wrong}
        for words, gold, wrong in rows
    ]


@pytest.mark.parametrize(("size", "right"), [(40, 2), (6, 0)])
@pytest.mark.slow
def test_a_label_that_fails_is_a_slice_and_its_rows_are_no_label_errors(size, right):
    def predict(texts):
        # Sure of itself, and unmoved by a few erasures.
        tops = [max(range(4), key=lambda n: text.count(f"w{n}x")) for text in texts]
        return [[0.997 if n == top else 0.001 for n in range(4)] for top in tops]

    def row(n, gold, read_as):
        return {"text": " ".join(f"w{read_as}x{n}y{k}" for k in range(5)), "label": INTENTS[gold]}

    rows = [row(n, gold, gold) for gold in (0, 2, 3) for n in range(40)]
    rows += [row(n, 1, 1 if n < right else 0) for n in range(size)] + [row(99, 2, 3)]
    report = rather.errors(rather.wrap(predict, labels=INTENTS), rows)
    (found,) = report.slices
    assert (found.kind, found.value, found.mistakes, found.rows) == (
        "label",
        "refund",
        size - right,
        size,
    )
    assert "Rows with the gold label refund are wrong" in said(report)
    assert [each.index for each in report.suspects] == [len(rows) - 1]


def test_a_label_that_only_holds_a_failing_word_is_not_blamed():
    assert [
        each.name for each in rather.errors(planted.model(), planted.rows()).slices if each.clear
    ] == ["“bank”"]


def test_a_label_is_blamed_rather_than_the_words_that_its_rows_happen_to_have():
    rows = [([f"topic{n % 3}"], 1, 1) for n in range(38)] + [(["other"], 1, 0)] * 2
    rows += [([], 0, n % 50 == 0) for n in range(300)]
    found = find_slices(lambda: records(rows), "abc", {})
    assert [each.name for each in found if each.clear] == ["the gold label b"]


def test_a_label_is_found_inside_a_wider_slice():
    rows = [(["card"], 0, n % 2) for n in range(300)] + [(["card"], 1, 1)] * 30
    rows += [(["else"], 0, 0)] * 600
    found = find_slices(lambda: records(rows), "abc", {})
    assert ("label", "b") in {(each.kind, each.value) for each in found if each.clear}


@pytest.mark.parametrize("harmless", [0.0, 0.5])
def test_a_length_does_not_absorb_the_words_that_cause_it(harmless):
    def long(n, word):
        return [word, *(f"rare{n}{word}{k}" for k in range(9))]

    rows = [([], 0, n % 20 == 0) for n in range(360)]
    rows += [(long(n, word), 0, 1) for word in ("wire", "fax", "mail") for n in range(30)]
    rows += [(long(n, f"fine{n}"), 0, n < 30 * harmless) for n in range(30)]
    found = {each.value for each in find_slices(lambda: records(rows), "ab", {}) if each.clear}
    assert {"wire", "fax", "mail"} <= found if not harmless else "≥15" in found
    assert harmless or "≥15" not in found


@pytest.mark.slow
def test_words_and_lengths_are_told_apart_over_seeds():
    assert all(map(audit_guards.words_are_not_absorbed_by_length, range(2)))
    assert all(map(audit_guards.long_rows_fail_by_length_alone, range(2)))


@pytest.mark.parametrize(
    "rows", [planted.rows()[88:92], [*planted.rows()[:90], planted.rows()[90]]]
)
def test_too_few_rows_is_the_verdict(rows):
    report = rather.errors(planted.model(), rows, warn=len)
    assert report.too_few_for_slices and report.too_few_for_terms
    for text in (said(report), report.to_html()):
        assert "Too few rows to tell" in text and "Too few mistakes" in text
        assert "No kind of input" not in text and "No word or bigram drives mistakes" not in text


def test_enough_rows_with_no_pattern_say_so():
    def predict(texts):
        return [zlib.crc32(text.encode()) / 2**32 for text in texts]

    chance = random.Random(0)
    rows = [{"text": " ".join(chance.sample(planted.FILLER, 6)), "label": "a"} for _ in range(80)]
    text = said(rather.errors(rather.wrap(predict, labels=["a", "b"]), rows, warn=len))
    assert "No kind of input" in text and "Too few" not in text


def test_mistakes_csv_holds_a_whole_chat(tmp_path):

    model = rather.wrap(*tiny.build("llama", "classifier", labels=["LABEL_0"]), task="ranker")
    turns = [("user", "the dog"), ("assistant", "a cat"), ("user", "is it good")]
    chat = [{"role": role, "content": text} for role, text in turns]
    rather.errors(
        model,
        [
            {"messages": chat, "chosen": a, "rejected": b}
            for a, b in (("good", "bad"), ("bad", "good"))
        ],
        tmp_path,
    )
    with (tmp_path / "mistakes.csv").open(encoding="utf-8-sig") as file:
        assert json.loads(next(csv.DictReader(file))["messages"]) == chat
    stored = next(Folder(tmp_path).records())
    assert stored["texts"]["user"] == "the dog\nis it good"
