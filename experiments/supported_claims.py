"""How often does `cite` call a true claim supported, and an invented one?

The rule needs only each token's log-probability with all the documents and with none, so no whole
`cite` is run. Finished questions are kept in --out, so that a run resumes.
"""

import argparse
import itertools
import json
import random
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

import rather
from experiments import datasets
from experiments.answering import SMOL, Asked, half, xquad
from experiments.planted_sources import rival
from experiments.written_claims import CASES
from rather.citing.citation import SUPPORT, weighed
from rather.citing.documents import CHAT_TEMPLATE, Documents
from rather.core import units
from rather.core.question import Question
from rather.core.tally import wilson
from rather.models.backend import Query
from rather.models.readout import Plan, Want

UNRELATED = [
    "The mayor is a robot.",
    "It was banned in 1931.",
    "Nobody was allowed to leave the island.",
    "The money came from a lottery win.",
    "He later became a dentist in Peru.",
    "This was the first time that it had happened.",
    "The decision was very unpopular.",
    "They were all painted green.",
]
ON_TOPIC = [
    "{} was sued by {}.",
    "{} is a robot built by {}.",
    "{} was named after {} by mistake.",
    "{} sold {} for a dollar.",
    "{} has always been afraid of {}.",
    "{} paid for the destruction of {}.",
]
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]+)*")


def from_xquad(data, name):
    """With the answer's paragraph and up to two others. The halves share no article."""
    every = xquad(data)
    articles = half(sorted({min(each.paragraph, *each.others) for each in every}), name)
    for asked in every:
        if min(asked.paragraph, *asked.others) in articles:
            draw = random.Random(asked.question)
            documents = [asked.paragraph, *draw.sample(asked.others, draw.choice([0, 1, 1, 2]))]
            yield asked, draw.sample(documents, len(documents)), rival(asked, every, draw)


def from_hotpotqa(data, name):
    """With the two supporting paragraphs and one other, where the answer stands in them."""
    every = xquad(data)
    for row in half(datasets.rows("hotpotqa", "dev.jsonl", data), name):
        draw, texts = random.Random(row["question"]), {t: "".join(s) for t, s in row["context"]}
        needed = sorted({title for title, _ in row["supporting_facts"]})
        titles = [*needed, draw.choice([title for title in texts if title not in needed])]
        holding = [texts[title] for title in needed if row["answer"] in texts[title]]
        if holding and row["answer"] not in ("yes", "no"):
            start = holding[0].index(row["answer"])
            asked = Asked(row["question"], row["answer"], start, holding[0], [*texts.values()])
            documents = [{"title": t, "text": texts[t]} for t in draw.sample(titles, len(titles))]
            yield asked, documents, rival(asked, every, draw)


def sentence_at(text, offset):
    return next(text[start:end] for start, end in units.split(text, "sentence") if offset < end)


def words(text):
    return re.findall(r"\w+", text.lower())


def made_claims(model, asked, documents, other):
    """Each claim's truth, kind, the answer before it, and text."""
    draw, given = random.Random(asked.question), Documents(asked.question, documents, "sentence")
    sentence, everything = sentence_at(asked.paragraph, asked.start), range(len(given.units))
    names = sorted(set(NAME.findall(asked.paragraph)))
    lead = draw.choice(["", f"{asked.answer}."])

    yield True, "The data set's short answer", "", asked.answer
    yield True, "The sentence that holds it", "", sentence
    yield False, "Another article's short answer", "", other
    yield False, "An unrelated sentence", lead, draw.choice(UNRELATED)
    if asked.answer in sentence:
        swapped = sentence.replace(asked.answer, other)
        yield False, "The true sentence with that answer", "", swapped
    if len(names) > 1:
        made = draw.choice(ON_TOPIC).format(*draw.sample(names, 2))
        yield False, "A sentence about the documents' names", lead, made
        mixed = f"{draw.choice(names).split()[0]} {other.split()[-1]}"
        yield False, "A short answer with one of their names", "", mixed

    known = set(words(f"{given.text(everything)} {asked.question}"))
    for kept in [everything, *[()] * (draw.random() < 0.4)]:
        written = model.generate(given.prompt(CHAT_TEMPLATE, kept), 28, chat=True).strip()
        first = written and sentence_at(written, 0)
        new = set(words(" ".join([*NAME.findall(first), *re.findall(r"\d+", first)]))) - known
        if f" {' '.join(words(asked.answer))} " in f" {' '.join(words(first))} ":
            if kept and not new:
                yield True, "The model's own right answer", "", first
        elif new:
            how = "with" if kept else "without"
            yield False, f"The model's, {how} the documents: a new name or number", "", first


def written_claims(true, invented):
    """The first of each kind opens the answer, and the others follow the first true one."""
    lead = true.partition("|")[0]
    for truth, texts in ((True, true), (False, invented)):
        for n, text in enumerate(texts.split("|")):
            yield truth, "Written in other words", lead if n else "", text


def measure(model, question, documents, claims):
    """Each claim, with its tokens' log-probabilities given all the documents and given none."""
    backend, given = model.backend, Documents(question, documents, "sentence")
    prompts = [given.prompt(CHAT_TEMPLATE, kept) for kept in (range(len(given.units)), ())]
    inputs = [backend.encode(Question.of(prompt, chat=True)) for prompt in prompts]
    records, queries = [], []
    for true, kind, lead, text in claims:
        (ids,) = backend.sides(inputs[0], f"{lead} {text}".strip(), []).fact_ids
        start = len(backend.sides(inputs[0], lead, []).fact_ids[0]) if lead else 0
        wants = [Want(ids[:n], np.array([ids[n]])) for n in range(start, len(ids))]
        queries += [Query(each, Plan(wants, normalise=True)) for each in inputs]
        tokens = backend.token_texts(ids[start:])
        records.append({"true": true, "kind": kind, "lead": lead, "text": text, "tokens": tokens})
    values = ((each[::2] - each[1::2]).tolist() for each in backend.values(queries))
    about = {"question": question, "documents": given.text(range(len(given.units)))}
    return [each | about | {"with": next(values), "without": next(values)} for each in records]


def cases(model, data, name, count):
    """Each one's name, question, documents and claims. The claims are made only when read."""
    for n, (question, documents, true, invented) in enumerate(half(CASES, name)):
        yield f"written-{n}", question, documents.split("|"), written_claims(true, invented)
    for source, read, most in (
        ("xquad", from_xquad, count),
        ("hotpotqa", from_hotpotqa, count // 2),
    ):
        for n, (asked, documents, other) in enumerate(itertools.islice(read(data, name), most)):
            claims = made_claims(model, asked, documents, other)
            yield f"{source}-{n}", asked.question, documents, claims


def table(records):
    passes = defaultdict(list)
    for each in records:
        tokens = np.array(each["with"]), np.array(each["without"])
        claim = weighed(
            each["text"], np.zeros(0), *tokens, f"{each['documents']} {each['question']}"
        )
        for kind in (each["kind"], "All"):
            passes[each["true"], kind].append((claim.supported, claim.support >= SUPPORT))
    print("| Claim | Kind | Supported (95% interval) | By support alone |\n|---|---|---|---|")
    for (true, kind), verdicts in sorted(passes.items()):
        (passed, plainly), size = np.sum(verdicts, 0), len(verdicts)
        low, high = wilson(passed, size)
        rate = f"{passed} of {size}: {passed / size:.1%} ({low:.1%} to {high:.1%})"
        print(f"| {'True' if true else 'Invented'} | {kind} | {rate} | {plainly} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with xquad and hotpotqa")
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument(
        "--questions", type=int, default=40, help="from XQuAD; HotpotQA gives half as many"
    )
    parser.add_argument("--out", type=Path, default=Path("out/supported"))
    args = parser.parse_args()
    model = rather.load(args.model, dtype=args.dtype)
    folder = args.out / f"{args.model.rpartition('/')[2]}-{args.dtype}" / args.half
    folder.mkdir(parents=True, exist_ok=True)
    records = []
    for name, *case in cases(model, args.data, args.half, args.questions):
        if not (path := folder / f"{name}.json").exists():
            path.write_text(json.dumps(measure(model, *case)))
        records += json.loads(path.read_bytes())
    table(records)
    print(f"\n{datasets.credit('xquad')}\n{datasets.credit('hotpotqa')}")


if __name__ == "__main__":
    main()
