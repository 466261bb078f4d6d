import numpy as np
import pytest
import torch

import rather
from rather import RatherError
from rather.models.hf import derivatives
from tests import tiny

TEXT = "Can you stop the zebra from"
METHOD = {"method": "erase-and-swap"}


def slow_swaps(hf, tokenizer, fact, foil):
    """Each token's largest fall and its swap, by plain passes of a causal model."""
    ids, table = tokenizer(TEXT).input_ids, hf.get_input_embeddings().weight.detach()
    (fact,), (foil,) = (tokenizer(f" {word}").input_ids for word in (fact, foil))

    def margin(embedded):
        logits = hf(inputs_embeds=embedded[None]).logits[0, -1]
        return logits[fact] - logits[foil]

    embedded = table[ids].requires_grad_()
    (gradient,) = torch.autograd.grad(whole := margin(embedded), embedded)
    ordinary = [n for n in range(len(tokenizer)) if n not in tokenizer.all_special_ids]
    centred = table - table[ordinary].mean(0)
    for place, own in enumerate(ids):
        likeness = torch.cosine_similarity(centred, centred[own])
        near = sorted(set(ordinary) - {own}, key=lambda n: -likeness[n])[:100]
        tried = sorted(near, key=lambda n: table[n] @ gradient[place])[:2]
        changed = {n: table[[*ids[:place], n, *ids[place + 1 :]]] for n in tried}
        yield max(((whole - margin(each)).item(), n) for n, each in changed.items())


def test_it_matches_plain_passes(monkeypatch):
    monkeypatch.setattr(derivatives, "_ROWS", 64)
    model, (hf, tokenizer) = tiny.model("gpt2", "causal-lm"), tiny.parts("gpt2", "causal-lm")
    falls, ids = zip(*slow_swaps(hf, tokenizer, "the", "is"), strict=True)
    tokens = model.explain(TEXT, "the", "is", unit="token", **METHOD)

    def erased(unit):
        both = (
            model.explain(TEXT, "the", "is", unit=unit, erase=e) for e in ("delete", "attention")
        )
        return sum(each.scores for each in both)

    assert tokens.scores == pytest.approx((erased("token") + falls) / 3, abs=1e-4)
    assert [new.strip() for _, new in tokens.swaps] == [tokenizer.decode(n).strip() for n in ids]

    words = model.explain(TEXT, "the", "is", **METHOD)
    ends = np.array([token.end for token in tokens.units])
    worst = [np.array(falls)[(w.start < ends) & (ends <= w.end)].max() for w in words.units]
    assert len(words.units) < len(tokens.units)
    assert words.scores == pytest.approx((erased("word") + worst) / 3, abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "task", "asked"),
    [
        ("bert", "classifier", {"input": ("a good film", "a bad book"), "ngrams": 2}),
        ("bart", "classifier", {"input": "a good film", "erase": "delete"}),
        ("roberta", "masked-lm", {"input": "The keys [MASK] here."}),
        ("t5", "seq2seq", {"input": "a good film", "prefix": "He said"}),
        ("marian", "seq2seq", {"input": "a good film", "prefix": "He said"}),
        ("llama", "causal-lm", {"input": "a good film", "chat": True}),
    ],
)
def test_many_foils_give_what_each_gives_alone(architecture, task, asked):
    model = tiny.model(architecture, task)
    fact, *foils = tiny.LABELS if task == "classifier" else ("are", "is", "was not")
    matrix = model.explain_foils(fact=fact, foils=foils, **asked, **METHOD)
    for foil in foils:
        alone = model.explain(fact=fact, foil=foil, **asked, **METHOD)
        assert matrix[foil].scores == pytest.approx(alone.scores, abs=1e-4)
        assert not np.allclose(alone.scores, model.explain(fact=fact, foil=foil, **asked).scores)


def test_the_swaps_are_stored_and_shown(tmp_path):
    found = tiny.model("gpt2", "causal-lm").explain(TEXT, "the", "is", **METHOD)
    found.save(tmp_path / "found.json")
    assert rather.read(tmp_path / "found.json").swaps == found.swaps
    assert found.swaps[found.scores.argmax()][0].strip() in str(found).partition("Swaps")[2]


def test_refusals_name_the_fix():
    function = rather.wrap(lambda texts: [0.5] * len(texts), labels=["no", "yes"])
    with pytest.raises(RatherError, match="Use `method='erasure'"):
        function.explain(TEXT, **METHOD)
    with pytest.raises(RatherError, match="its own judge"):
        rather.evaluate_faithfulness(
            tiny.model("gpt2", "causal-lm"), [TEXT], judge="attention", **METHOD
        )
    foils = [f"w{n}" for n in range(201)]
    with pytest.raises(RatherError, match="limit is 200 foils"):
        tiny.model("gpt2", "causal-lm").explain_foils(TEXT, "the", foils, **METHOD)


@pytest.mark.real
def test_gpt2_rests_on_the_determiner():
    model = rather.load("openai-community/gpt2")
    found = model.explain("Anna has seen these old", "books", "book", bos=True, **METHOD)
    assert found.top(1)[0].unit.text == "these"
