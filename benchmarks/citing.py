"""`cite` beside the context-cite package on HotpotQA. docs/accuracy.md explains the figures.

Both get the same weights, prompt, sentences and answer: the model's own, where that is right.
With --gold, they get HotpotQA's answer to every question.
Finished questions are kept in --out, so that a run resumes.
"""

import argparse
import json
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from scipy import stats

import rather
from benchmarks.measuring import timed
from experiments import datasets
from experiments.answering import SMOL, half, right_answer
from rather.citing.documents import CHAT_TEMPLATE, Documents

TOPS = (1, 3, 5)


class Sentences:
    """Our units, as one of ContextCite's partitioners."""

    def __init__(self, documents):
        self.documents, self.num_sources = documents, len(documents.units)
        self.context = self.get_context()

    def get_context(self, mask=None):
        kept = range(self.num_sources) if mask is None else np.flatnonzero(mask).tolist()
        return self.documents.text(kept)


class Judge:
    """Scores an answer by plain forward passes, which favour neither side."""

    def __init__(self, network, tokenizer, documents, answer):
        self.network, self.tokenizer = network, tokenizer
        self.documents, self.answer = documents, answer
        self.whole = self.log_probability(())

    def prompt(self, deleted):
        kept = set(range(len(self.documents.units))).difference(deleted)
        chat = [{"role": "user", "content": self.documents.prompt(CHAT_TEMPLATE, kept)}]
        return self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)

    @torch.no_grad()
    def log_probability(self, deleted):
        prompt, answer = (self.tokenizer.encode(t) for t in (self.prompt(deleted), self.answer))
        ids = torch.tensor([prompt + answer[:-1]])
        logits = self.network(ids, logits_to_keep=len(answer), use_cache=False).logits[0]
        return logits.log_softmax(-1)[range(len(answer)), answer].sum().item()


def context_cite(judge, question):
    # It would fetch a sentence splitter on import, which our partitioner makes needless.
    with mock.patch("nltk.download"):
        from context_cite import ContextCiter

    sentences = Sentences(judge.documents)
    citer = ContextCiter(
        judge.network,
        judge.tokenizer,
        sentences.context,
        question,
        prompt_template=CHAT_TEMPLATE.format(documents="{context}", question="{query}"),
        partitioner=sentences,
    )
    citer._cache["output"] = judge.prompt(()) + judge.answer  # its only way to be given an answer
    return timed(lambda: citer.get_attributions(verbose=False), 1)


def supporting(row, units):
    """For each of the row's supporting sentences, the units that are a part of it."""
    titles = [title for title, _ in row["context"]]
    for title, number in row["supporting_facts"]:
        document = titles.index(title)
        start, end = np.cumsum([0, *map(len, row["context"][document][1])])[number : number + 2]
        yield {
            n
            for n, unit in enumerate(units)
            if unit.segment == document and unit.start < end and start < unit.end
        }


def measure(model, network, tokenizer, row, gold):
    """Each side's figures, or nothing if the model gets the question wrong."""
    question = row["question"]
    given = [{"title": title, "text": "".join(text)} for title, text in row["context"]]
    answer = row["answer"] if gold else right_answer(model, question, given, row["answer"])
    if not answer:
        return {}
    judge = Judge(network, tokenizer, Documents(question, given, "sentence"), answer)
    sides = {
        "rather": timed(lambda: model.cite(question, given, answer).scores, 1),
        "ContextCite": context_cite(judge, question),
    }
    support, found, falls = list(supporting(row, judge.documents.units)), {}, {}
    for side, (seconds, scores) in sides.items():
        found[side] = {"Seconds": seconds}
        for count in TOPS:
            top = frozenset(np.argsort(-scores, kind="stable")[:count].tolist())
            if top not in falls:
                falls[top] = judge.whole - judge.log_probability(top)
            found[side][f"Fall, top {count}"] = falls[top]
            found[side][f"Recall, top {count}"] = np.mean([bool(each & top) for each in support])
    return found


def table(measured):
    right = [each for each in measured if each]
    print(f"{len(right)} of {len(measured)} questions have a right answer to cite.\n")
    print("| | rather | ContextCite | Difference (95%) |\n|---|---|---|---|")
    for name in sorted(right[0]["rather"]):
        ours, theirs = np.array([[side[name] for side in each.values()] for each in right]).T
        low, high = stats.ttest_rel(ours, theirs).confidence_interval()
        gap = f"{(ours - theirs).mean():+.2f} ({low:+.2f} to {high:+.2f})"
        if name == "Seconds":
            each = theirs / ours
            gap = f"{theirs.sum() / ours.sum():.1f}× (from {each.min():.1f} to {each.max():.1f})"
        print(f"| {name} | {ours.mean():.2f} | {theirs.mean():.2f} | {gap} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with hotpotqa")
    parser.add_argument("--model", default=SMOL)
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument("--gold", action="store_true", help="cite the data set's answers")
    parser.add_argument("--right", type=int, default=30, help="stop after so many right answers")
    parser.add_argument("--out", type=Path, default=Path("out/citing"))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    network = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model, measured = rather.wrap(network, tokenizer), []
    folder = args.out / (args.model.rpartition("/")[2] + "-gold" * args.gold)
    folder.mkdir(parents=True, exist_ok=True)
    for row in half(datasets.rows("hotpotqa", "dev.jsonl", args.data), args.half):
        if not (path := folder / f"{row['_id']}.json").exists():
            path.write_text(json.dumps(measure(model, network, tokenizer, row, args.gold)))
        measured.append(json.loads(path.read_bytes()))
        if sum(map(bool, measured)) == args.right:
            break
    table(measured)
    print(f"\n{datasets.credit('hotpotqa')}")


if __name__ == "__main__":
    main()
