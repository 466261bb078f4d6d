"""Can coarse-to-fine erasure find a fact planted in a 1,000-token prompt within 60 passes?

Run it with `python -m benchmarks.long_prompt`.
"""

import argparse
import random

import transformers

import rather

TOKENS, BUDGET = 1000, 60
PEOPLE = ["The baker", "A sailor", "My aunt", "The new teacher", "Our neighbour", "A young doctor"]
DEEDS = ["painted", "repaired", "visited", "described", "photographed", "walked past"]
THINGS = ["the old bridge", "a small boat", "the town hall", "a wooden gate", "the east tower"]
TIMES = ["on Monday", "last spring", "before dawn", "after the storm", "in the evening"]
# Where the fact goes, as a share of the prompt; then the fact and its foil.
TRIALS = [(0.1, "tiger", "apple"), (0.5, "violin", "river"), (0.85, "copper", "winter")]


def prompt(tokenizer, place, secret):
    rng, sentences = random.Random(secret), []
    fact, question = f"The secret password is {secret}.", "Remember, the secret password is"
    while len(tokenizer.encode(" ".join([*sentences, fact, question]))) < TOKENS:
        sentences.append(" ".join(map(rng.choice, (PEOPLE, DEEDS, THINGS, TIMES))) + ".")
    sentences.insert(int(place * len(sentences)), fact)
    return " ".join([*sentences, question])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    name = parser.parse_args().model
    model, tokenizer = rather.load(name), transformers.AutoTokenizer.from_pretrained(name)
    for place, secret, foil in TRIALS:
        text = prompt(tokenizer, place, secret)
        question = {"input": text, "fact": secret, "foil": foil}
        (e,) = model.explain_many([question], budget=BUDGET)
        top = ", ".join(f"{unit.text[:40]!r} {score:+.2f}" for unit, score in e.top(3))
        size = len(tokenizer.encode(text))
        print(
            f"{secret!r} at {place:.0%} of {size} tokens, margin {e.margin:.2f}: {top}", flush=True
        )


if __name__ == "__main__":
    main()
