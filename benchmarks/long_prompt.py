"""What long prompts cost, in the tokens that go through the model, and whether a budget suffices.

passages  erases 20 passages, against the tokens from each edit on, and against batched Captum
cite      the cost of `cite` in full passes, and its peak memory: one size to a process
budget    coarse-to-fine erasure looks for a planted fact within 60 passes
"""

import argparse
import random

import numpy as np
import torch
import transformers
from captum.attr import FeatureAblation

import rather
from benchmarks.measuring import timed
from benchmarks.runs import peak_megabytes

PASSAGES, BUDGET = 20, 60
PEOPLE = ["The baker", "A sailor", "My aunt", "The new teacher", "Our neighbour", "A young doctor"]
DEEDS = ["painted", "repaired", "visited", "described", "photographed", "walked past"]
THINGS = ["the old bridge", "a small boat", "the town hall", "a wooden gate", "the east tower"]
TIMES = ["on Monday", "last spring", "before dawn", "after the storm", "in the evening"]
# Where the fact goes, as a share of the prompt; then the fact and its foil.
TRIALS = [(0.1, "tiger", "apple"), (0.5, "violin", "river"), (0.85, "copper", "winter")]
ENDING = "Remember, the secret password is"


class Counted:
    """A model that counts the tokens that it embeds."""

    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.network.get_input_embeddings().register_forward_hook(self._count)
        self.model, self.tokens = rather.wrap(self.network, self.tokenizer), 0
        self.model.explain("Warm up")
        self.tokens = 0

    def _count(self, module, args, output):
        self.tokens += args[0].numel()

    def size(self, text):
        return len(self.tokenizer.encode(text))

    def passages(self, tokens, count, place=0.5, secret="violin"):
        """`count` passages of about so many tokens in all. One tells the secret."""
        rng, sentences = random.Random(secret), []
        while (tokens := tokens - self.size(f" {sentences[-1]}" if sentences else ENDING)) > 15:
            sentences.append(" ".join(map(rng.choice, (PEOPLE, DEEDS, THINGS, TIMES))) + ".")
        sentences.insert(int(place * len(sentences)), f"The secret password is {secret}.")
        return [" ".join(each) for each in np.array_split(sentences, count)]


def passages(lm, tokens):
    texts = lm.passages(tokens, PASSAGES)
    text, ends = " ".join([*texts, ENDING]), np.cumsum([0, *(len(each) + 1 for each in texts)])
    asked = {"input": text, "fact": "violin", "foil": "river"}
    spans = [(0, int(ends[n]), int(ends[n + 1]) - 1) for n in range(PASSAGES)]
    seconds, ours = timed(lambda: next(lm.model.explain_many([asked], unit=spans)).scores, 1)
    encoded = lm.tokenizer(text, return_offsets_mapping=True)
    owner = torch.tensor(np.searchsorted(ends, [end for _, end in encoded.offset_mapping]) - 1)
    needed = len(owner) + sum(int((owner >= n).sum()) for n in range(PASSAGES))
    print(f"{len(owner):,} tokens: {lm.tokens / needed:.3f}× those needed, in {seconds:.1f} s")
    (fact,), (foil,) = (lm.tokenizer.encode(f" {asked[side]}") for side in ("fact", "foil"))

    @torch.no_grad()
    def margin(kept):
        scale = torch.nn.functional.pad(kept, (0, 1), value=1)[:, owner, None]
        embedded = lm.network.get_input_embeddings()(torch.tensor(encoded.input_ids)) * scale
        logits = lm.network(inputs_embeds=embedded, logits_to_keep=1, use_cache=False).logits
        return logits[:, -1, fact] - logits[:, -1, foil]

    if tokens <= 1000:  # past that, it takes many minutes
        ablation, whole = FeatureAblation(margin), torch.ones(1, PASSAGES)
        peer, (theirs,) = timed(lambda: ablation.attribute(whole, perturbations_per_eval=4), 1)
        gap = np.abs(ours - theirs.numpy()).max()
        print(f"Captum {peer:.1f} s: {peer / seconds:.2f}×. Largest difference {gap:.0e}")


def cite(lm, tokens):
    documents, before = lm.passages(tokens, tokens // 120), peak_megabytes()
    seconds, found = timed(lambda: lm.model.cite("What is the password?", documents, "violin"), 1)
    size = lm.size(found.prompt)
    print(
        f"{size:,} tokens: {lm.tokens / size:.1f} full passes, {seconds:.0f} s, "
        f"{peak_megabytes() - before:.0f} MB above the model's. Top: {found.top(1)[0].unit.text}"
    )


def budget(lm, tokens):
    for place, secret, foil in TRIALS:
        text = " ".join([*lm.passages(tokens, 1, place, secret), ENDING])
        (e,) = lm.model.explain_many([{"input": text, "fact": secret, "foil": foil}], budget=BUDGET)
        top = ", ".join(f"{unit.text[:40]!r} {score:+.2f}" for unit, score in e.top(3))
        print(f"{secret!r} at {place:.0%} of {lm.size(text)} tokens: {top}", flush=True)


def main():
    parts = {each.__name__: each for each in (passages, cite, budget)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tokens", type=int, default=1000)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    parts[args.part](Counted(args.model), args.tokens)


if __name__ == "__main__":
    main()
