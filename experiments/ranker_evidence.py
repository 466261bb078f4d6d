"""Is the top unit of the right text the known evidence, on LIMIT's phrases and XQuAD's answers?

The plain baseline ranks the same units by the fall of the right text's own score.
"""

import argparse
import random
from pathlib import Path

import numpy as np

import rather
from experiments import answering, datasets

MODELS = ("cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2")
PLAIN = {"contrastive": False, "tie_shared": False}


def limit(data, draw):
    """The units are words, and the evidence is the phrase that the query asks about."""
    corpus, queries, judged = (
        datasets.rows("limit", f"{name}.jsonl", data) for name in ("corpus", "queries", "qrels")
    )
    texts = {each["_id"]: each["text"] for each in corpus}
    for query in draw.sample(queries, len(queries)):
        right = [each["corpus-id"] for each in judged if each["query-id"] == query["_id"]]
        fact, foil = texts[draw.choice(right)], texts[draw.choice(sorted(texts.keys() - right))]
        liked = query["text"].removeprefix("Who likes ").rstrip("?")
        if fact.count(liked) == 1:
            start = fact.index(liked)
            yield query["text"], fact, foil, "word", (start, start + len(liked))


def xquad(data, draw):
    """The units are sentences, and the evidence is where the answer starts."""
    for asked in answering.xquad(data):
        evidence = asked.start, asked.start + 1
        yield asked.question, asked.paragraph, draw.choice(asked.others), "sentence", evidence


def rates(model, cases, count, erase):
    hits, wrong, long = [], 0, 0
    for query, fact, foil, unit, (start, end) in cases:
        # A budget that no text uses up, so that every unit is scored by itself.
        how = {"unit": unit, "segment": 1, "erase": erase, "budget": len(fact)}
        try:
            found = model.explain(query, fact, foil, **how)
        except rather.RatherError as error:
            if "tokens" not in str(error):
                raise
            long += 1
            continue
        if found.margin <= 0:
            wrong += 1
            continue
        plain = model.explain(query, fact, foil, **how, **PLAIN)
        ours, plains = ([u.start < end and start < u.end for u in e.units] for e in (found, plain))
        hits.append((ours[found.scores.argmax()], plains[plain.scores.argmax()], np.mean(ours)))
        if len(hits) == count:
            break
    top, plainly, chance = np.mean(hits, 0)
    return (
        f"{top:.0%} of {len(hits)}, plain {plainly:.0%}, random {chance:.0%} "
        f"({wrong} ranked wrong, {long} too long)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Holds limit/ and xquad/.")
    parser.add_argument("--limit", type=int, default=20, help="Queries of LIMIT.")
    parser.add_argument("--xquad", type=int, default=100, help="Questions of XQuAD.")
    parser.add_argument("--erase", choices=["mask", "delete"], help="Default: the model's own.")
    parser.add_argument(
        "--model", action="append", help="Default: a cross-encoder and an embedder."
    )
    arguments = parser.parse_args()
    for name in arguments.model or MODELS:
        model = rather.load(name, task="ranker")
        for cases, count in ((limit, arguments.limit), (xquad, arguments.xquad)):
            if count:
                own = cases(arguments.data, random.Random(0))
                print(f"{name}, {cases.__name__}: {rates(model, own, count, arguments.erase)}")
    print(*map(datasets.credit, ("limit", "xquad")), sep="\n")


if __name__ == "__main__":
    main()
