"""A served model against a loop of uncached requests, quantised copies, and Ollama's bounds.

It needs llama.cpp on the PATH, and Ollama for the last part. docs/speed.md explains the figures.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import urllib3

import rather
from benchmarks.measuring import timed
from tests.served import real

STORY = (
    "The old farmer walked down to the river every morning with his dog, and on the way back he "
    "would stop at the small house by the bridge to talk with the woman who lived there. When the "
    "winter came, it was always she who brought them bread and"
)
QUESTIONS = [
    ("The keys to the old cabinet", "are", "is"),
    ("The capital of France is", "Paris", "the"),
    ("She poured the tea and then drank", "it", "the"),
    ("One, two, three, four,", "five", "and"),
    ("The doctor told the girl that", "she", "he"),
]


def uncached_loop(url, units, fact, foil):
    def margin(text):
        body = {"prompt": text, "n_predict": 1, "n_probs": 2000, "cache_prompt": False}
        reply = urllib3.request("POST", f"{url}/completion", json=body, timeout=300).json()
        listed = reply["completion_probabilities"][0]["top_logprobs"]
        found = {each["token"]: each["logprob"] for each in listed}
        return found[f" {fact}"] - found[f" {foil}"]

    def without(unit):
        before, after = STORY[: unit.start], STORY[unit.end :]
        return (before.removesuffix(" ") if unit.text.isalpha() else before) + after

    return margin(STORY) - np.array([margin(without(unit).lstrip()) for unit in units])


def speed(url):
    model, asked = rather.connect(url), {"input": STORY, "fact": "milk", "foil": "wine"}
    seconds, ours = timed(lambda: next(model.explain_many([asked])), 1)
    peer, scores = timed(lambda: uncached_loop(url, ours.units, "milk", "wine"), 1)
    print(
        f"{len(scores)} erasures: {seconds:.1f} s, {peer:.1f} s uncached: {peer / seconds:.2f}×."
        f" Largest difference {np.abs(scores - ours.scores).max():.4f}"
    )


def explained(url):
    model = rather.connect(url)
    return [model.explain(*question) for question in QUESTIONS]


def drift(kind, copies, exact):
    pairs = list(zip(copies, exact, strict=True))
    gaps = np.abs(np.concatenate([a.scores - b.scores for a, b in pairs]))
    margins = np.mean([abs(a.margin - b.margin) for a, b in pairs])
    same = sum(a.scores.argmax() == b.scores.argmax() for a, b in pairs)
    print(
        f"{kind}: margins move by {margins:.2f}, scores by {gaps.mean():.2f} (at most "
        f"{gaps.max():.2f}); the same top word in {same} of {len(pairs)}"
    )


def bounds(found, exact):
    low, high, bounded, true = (
        np.concatenate([getattr(each, name) for each in source])
        for source, name in ((found, "low"), (found, "high"), (found, "bounded"), (exact, "scores"))
    )
    outside = np.maximum(low - true, true - high)
    print(
        f"Ollama: {(outside[bounded] <= 0).sum()} of {bounded.sum()} bounds hold the exact score; "
        f"the other {(~bounded).sum()} scores are within {outside[~bounded].max():.3f}"
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = real.write_gguf(Path(folder, "smol.gguf"), *real.smol())
        with real.llama_server(path, "-t", 2) as url:
            exact = explained(url)
        for _ in range(3):  # a new server each time, which remembers no prompt
            with real.llama_server(path, "-t", 2) as url:
                speed(url)
        for kind in ("Q8_0", "Q4_K_M"):
            copy = path.with_stem(kind)
            subprocess.run(["llama-quantize", path, copy, kind], check=True, capture_output=True)
            with real.llama_server(copy, "-t", 2) as url:
                drift(kind, explained(url), exact)
        if shutil.which("ollama"):
            with real.ollama(path.parent, smol=f"FROM {path}") as url:
                bounds(explained(url), exact)


if __name__ == "__main__":
    main()
