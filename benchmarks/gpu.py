"""Times Llama architectures with random weights on a GPU, against batched Captum.

Run it with `python -m benchmarks.gpu`. `--sizes tiny --device cpu` checks the script itself.
"""

import argparse

import torch
import transformers
from captum.attr import FeatureAblation

import rather
from benchmarks.measuring import timed
from tests.tiny import WORDS, gpt_tokenizer

# Hidden size, feed-forward size, layers, heads, key-value heads, vocabulary.
SIZES = {
    "tiny": (64, 128, 2, 4, 2, 1024),
    "1B": (2048, 8192, 16, 32, 8, 128256),
    "8B": (4096, 14336, 32, 32, 8, 128256),
}
FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)


def compare(network, tokenizer, tokens):
    """Seconds for rather and for Captum, and their largest difference over the largest score."""
    text, model = " ".join((WORDS * tokens)[:tokens]), rather.wrap(network, tokenizer)
    (fact,), (foil,) = tokenizer.encode(" dog"), tokenizer.encode(" cat")
    embed = network.get_input_embeddings()
    ids = torch.tensor([tokenizer.encode(text)], device=network.device)

    @torch.no_grad()
    def margin(kept):
        embedded = embed(ids) * kept[..., None].to(network.dtype)
        logits = network(inputs_embeds=embedded, logits_to_keep=1, use_cache=False).logits.float()
        return logits[:, -1, fact] - logits[:, -1, foil]

    def ours():
        return next(model.explain_many([{"input": text, "fact": "dog", "foil": "cat"}])).scores

    def captum():
        kept = torch.ones(ids.shape, device=ids.device)
        return FeatureAblation(margin).attribute(kept, perturbations_per_eval=64)[0].cpu().numpy()

    # Both end by copying to the host, so the clock includes all the GPU's work.
    (seconds, scores), (peer, expected) = timed(ours), timed(captum)
    return seconds, peer, abs(scores - expected).max() / abs(expected).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["1B", "8B"])
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="bfloat16")
    arguments = parser.parse_args()
    print("| Model | Tokens | rather | Captum, batched | Ratio | Difference |\n" + "|---" * 6 + "|")
    for size in arguments.sizes:
        config = transformers.LlamaConfig(**dict(zip(FIELDS, SIZES[size], strict=True)))
        with torch.device(arguments.device):
            network = transformers.AutoModelForCausalLM.from_config(config, dtype=arguments.dtype)
        for tokens in (64, 256):
            ours, peer, gap = compare(network.eval(), gpt_tokenizer(), tokens)
            times = f"{ours:.2f} s | {peer:.2f} s | {peer / ours:.2f}×"
            print(f"| {size} | {tokens} | {times} | {gap:.0e} |")
        del network


if __name__ == "__main__":
    main()
