"""Word erasure of a query and two 100-word texts, against batched Captum on the same margin."""

import random

import numpy as np
import torch
import transformers
from captum.attr import FeatureAblation

import rather
from benchmarks.measuring import in_turns

RERANKER, EMBEDDER = "cross-encoder/ms-marco-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
QUERY = "where does the river rise"


def margins(name):
    """The tokenizer's rows, the segments of each, and the margin from their ids."""
    if name == RERANKER:
        network = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        return [(0, 1), (0, 2)], lambda *rows: torch.sub(*(network(**r).logits[:, 0] for r in rows))
    network = transformers.AutoModel.from_pretrained(name)

    def similarities(*rows):
        query, *texts = (network(**row).last_hidden_state.mean(1) for row in rows)
        return torch.sub(*(torch.cosine_similarity(query, text) for text in texts))

    return [(0,), (1,), (2,)], similarities


def compare(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    # Each word is one token and occurs once, so no two are erased together.
    words = [word for word in tokenizer.convert_ids_to_tokens(range(2000, 5000)) if word.isalpha()]
    drawn = random.Random(0).sample(words, 200)
    texts = QUERY, " ".join(drawn[:100]), " ".join(drawn[100:])
    model, (layout, margin) = rather.load(name, task="ranker"), margins(name)
    model.explain("Warm up", "one", "two")
    starts = np.cumsum([0, *(len(text.split()) for text in texts)])

    def row(kept, segments):
        given = tokenizer(*(texts[n] for n in segments), return_tensors="pt")
        one = torch.ones(len(kept), 1)
        parts = [part for n in segments for part in (kept[:, starts[n] : starts[n + 1]], one)]
        ids = given.input_ids.where(torch.cat([one, *parts], 1) > 0, tokenizer.mask_token_id)
        return {"input_ids": ids, "token_type_ids": given.token_type_ids.expand_as(ids)}

    @torch.no_grad()
    def captum():
        ablation = FeatureAblation(lambda kept: margin(*(row(kept, each) for each in layout)))
        return ablation.attribute(torch.ones(1, starts[-1]), perturbations_per_eval=16)[0].numpy()

    def explain(erase):
        return model.explain(*texts, erase=erase, budget=1000).scores

    (seconds, ours), (peer, theirs) = in_turns(lambda: explain("mask"), captum)
    print(
        f"{name}: {seconds:.2f} s, Captum {peer:.2f} s: {peer / seconds:.2f}×. "
        f"Largest difference {np.abs(ours - theirs).max():.0e}"
    )
    (masking, _), (deleting, _) = in_turns(lambda: explain("mask"), lambda: explain("delete"))
    print(f"Deleting takes {deleting:.2f} s, and masking {masking:.2f} s.")


if __name__ == "__main__":
    for each in (RERANKER, EMBEDDER):
        compare(each)
