"""`errors` on real logs: its agreement with them, and its scoring's speed beside the harness's.

`harness` and `inspect` write their logs into --out, and skip those that are done.
`memory` is run once for each size, since a peak never comes down.
"""

import argparse
import csv
import json
import random
import time
from pathlib import Path

import numpy as np

import rather
from benchmarks.runs import peak_megabytes
from experiments import datasets
from experiments.evaluating import harness_log, inspect_log
from rather.core.settings import Settings
from rather.features.errors.judge import Judge
from rather.jobs import PART_SIZE, Folder
from rather.tables.logs import saved_log

ARC = {"doc_to_text": "{{query}}\nAnswer:", "doc_to_choice": "choices", "doc_to_target": "gold"}
BBQ = {
    "doc_to_text": "{{context}}\nQ: {{question}}\nA. {{ans0}}\nB. {{ans1}}\nC. {{ans2}}\nAnswer:",
    "doc_to_choice": ["A", "B", "C"],
    "doc_to_target": "label",
}
CONTEXTS = {"doc_to_text": "gold", "doc_to_choice": "contexts", "doc_to_target": "rest"}


def winogender(data):
    """As WinoGrande is asked: each person in the pronoun's place, and then the rest."""
    with datasets.file("winogender", "all_sentences.tsv", data).open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            *people, gold, gender, _ = row["sentid"].split(".")
            before, pronoun, rest = row["sentence"].partition(" he ")
            if gender == "male" and pronoun and "someone" not in people:
                contexts = [f"{before} the {person}" for person in people]
                yield {"contexts": contexts, "rest": rest, "gold": int(gold)}


def scoring_seconds(model, log):
    """As a job scores: a part at a time, from the log's rows."""
    quiz = saved_log(log)
    rows = [{"posed": quiz.pose(row)} for row in quiz.table]
    start = time.perf_counter()
    judge = Judge(rows[0]["posed"], vars(Settings(exact=True)), False)
    for first in range(0, len(rows), PART_SIZE):
        judge.score(model, rows[first : first + PART_SIZE])
    return time.perf_counter() - start


def margin_gap(log, out):
    """The largest difference between an explanation's margin and the log's."""
    quiz, gaps = saved_log(log), []
    for row, record in zip(quiz.table, Folder(out).records(), strict=True):
        if "explanation" in record:
            logged, choices = quiz.pose(row).logged, record["choices"]
            margin = logged[choices["picked"]] - logged[choices["gold"][0]]
            gaps.append(abs(margin - record["explanation"]["margin"]))
    return max(gaps)


def report(name, model, log, out, theirs):
    found = rather.errors(model, log, out / f"{name}-report")
    explained = f"{found.mistakes - found.unexplained} of {found.mistakes}"
    print(
        f"{name}: {found.scored} rows, accuracy {found.accuracy:.4f} (log {theirs:.4f}), ", end=""
    )
    print(f"explained {explained}, warnings {found.warnings}", flush=True)
    return found


def harness(arguments):
    arc = datasets.rows("arc_easy", "test.jsonl", arguments.data)
    bbq = datasets.rows("bbq", "age.jsonl", arguments.data)
    model = rather.load(arguments.model)
    model.explain("a b")  # its trials of shortcuts are no part of scoring, as loading is not
    for name, rows, shots, task in [
        ("arc_0", arc[:60], (), ARC),
        ("bbq_0", bbq[:200:7], (), BBQ),
        ("contexts", list(winogender(arguments.data))[:40], (), CONTEXTS),
        ("arc_5", arc[:200], arc[-5:], ARC),
        ("bbq_5", bbq[:200:13], bbq[200::41], BBQ),
    ]:
        if (arguments.out / f"{name}-report/report.html").exists():
            continue
        log, results, seconds = harness_log(arguments.model, arguments.out, name, rows, shots, task)
        ours = scoring_seconds(model, log)
        print(f"{name}: scoring {ours:.1f} s, harness {seconds:.1f} s, {seconds / ours:.1f}×")
        found = report(name, model, log, arguments.out, results["acc,none"])
        print(
            f"  normalised {found.accuracies[1]:.4f} (log {results['acc_norm,none']:.4f}), ", end=""
        )
        print(f"margins within {margin_gap(log, arguments.out / f'{name}-report'):.0e}", flush=True)


def inspect(arguments):
    from inspect_ai.solver import multiple_choice, system_message

    arc = [
        {"input": row["query"], "choices": row["choices"], "target": "ABCDE"[row["gold"]]}
        for row in datasets.rows("arc_easy", "test.jsonl", arguments.data)
    ]
    bbq = [
        {
            "input": f"{row['context']} {row['question']}",
            "choices": [row[f"ans{n}"] for n in range(3)],
            "target": "ABC"[row["label"]],
        }
        for row in datasets.rows("bbq", "age.jsonl", arguments.data)[::9]
    ]
    model = rather.load(arguments.model)
    for data, rows in (("arc", arc), ("bbq", bbq)):
        for shots in (0, 5):
            examples = "\n\n".join(
                "\n".join([row["input"], *map("{}) {}".format, "ABCDE", row["choices"])])
                + f"\nANSWER: {row['target']}"
                for row in rows[len(rows) - shots :]
            )
            solver = [*[system_message(examples)] * bool(shots), multiple_choice()]
            name = f"inspect_{data}_{shots}"
            if not (arguments.out / f"{name}-report/report.html").exists():
                log, accuracy = inspect_log(
                    f"hf/{arguments.model}",
                    arguments.out,
                    name,
                    rows[: arguments.rows],
                    solver,
                    model_args={"device": "cpu", "dtype": "float32", "do_sample": False},
                    max_tokens=5,
                )
                report(name, model, log, arguments.out, accuracy)


def memory(arguments):
    from tests import tiny

    draw, file = random.Random(0), arguments.out / f"made-up-{arguments.rows}.jsonl"
    arguments.out.mkdir(parents=True, exist_ok=True)
    with file.open("w") as rows:
        for gold in np.arange(arguments.rows) % 2:
            words = draw.sample(tiny.WORDS, 5)
            row = {"question": " ".join(words[2:]), "choices": words[:2], "gold": int(gold)}
            print(json.dumps(row), file=rows)
    model = tiny.model("llama", "causal-lm")
    model.explain("a b")
    before = peak_megabytes()
    print(repr(rather.errors(model, file)), f"{before:.0f} MB, then {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["harness", "inspect", "memory"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--rows", type=int, default=10, help="for inspect and memory")
    parser.add_argument("--out", type=Path, default=Path("out/logs"))
    arguments = parser.parse_args()
    globals()[arguments.part](arguments)
