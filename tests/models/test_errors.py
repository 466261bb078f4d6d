"""Bad input gets one short error that names the fix."""

import numpy as np
import pytest
from huggingface_hub import errors as hub

import rather
from rather import REST, any_of
from tests import tiny

MODELS = {
    "lm": ("gpt2", "causal-lm"),
    "chat": ("llama", "causal-lm"),
    "nli": ("bert", "classifier"),
    "mlm": ("bert", "masked-lm"),
    "mt": ("t5", "seq2seq"),
}
USER = {"role": "user", "content": "a dog"}


def refused(message, call, *arguments, **options):
    with pytest.raises(rather.RatherError, match=message) as error:
        call(*arguments, **options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("model", "arguments", "options", "message"),
    [
        ("lm", [""], {}, "text is empty"),
        ("lm", [" \n"], {}, "text is empty"),
        ("lm", ["<|endoftext|>"], {}, "only special tokens"),
        ("lm", ["a\ud800"], {}, "broken character"),
        ("lm", ["a", "b\ud800"], {}, "broken character"),
        ("lm", ["a" * 1_000_001], {}, "limit is 1,000,000"),
        ("lm", [None], {}, "must be a text"),
        ("lm", [["a", "b"]], {}, "explain_many"),
        ("lm", [("a", "b")], {}, "one text"),
        ("lm", ["a", "dog", "dog"], {}, "different foil"),
        ("lm", ["a", "dog", " dog"], {}, "different foil"),
        ("lm", ["a", any_of("dog", "cat"), any_of("key", "cat")], {}, "share an outcome"),
        ("lm", ["a", any_of("dog", "dog is"), "dog is"], {}, "share an outcome"),
        ("lm", ["a", "dog", ["cat", "key"]], {}, "any_of.*explain_foils"),
        ("lm", ["a", REST], {}, "only be the foil"),
        ("lm", ["a", ""], {}, "fact is empty"),
        ("lm", ["a", "x" * 600, "y"], {}, "limit is 512"),
        ("lm", ["a", "x" * 200, "y"], {}, "takes 128"),
        ("lm", ["a"], {"method": "erasur"}, "Did you mean 'erasure'"),
        ("lm", ["a"], {"units": "word"}, "Did you mean 'unit'"),
        ("lm", ["a"], {"erase": "mask"}, "delete.* or .*zero.* or .*attention"),
        ("lm", ["a"], {"method": "integrated-gradients", "erase": "delete"}, "mask.* or .*zero"),
        ("lm", ["a"], {"method": "gradient-norm", "budget": 9}, "Leave `budget` out"),
        ("lm", ["a"], {"ngrams": 0}, "at least 1"),
        ("lm", ["a"], {"segment": 1}, "no segment 1"),
        ("lm", ["a a"], {"unit": ["a"]}, "occurs 2 times"),
        ("lm", ["a"], {"unit": [(0, 5)]}, "outside the text"),
        ("lm", ["a"], {"chat": True}, "no chat template"),
        ("chat", [[{"content": "a"}]], {}, "must look like"),
        ("chat", [[{"role": "user"}]], {}, "must be text"),
        ("chat", [[USER, USER | {"role": "assistant"}]], {}, "prefix"),
        ("chat", ["a"], {"chat_options": {"tokenize": True}}, "Leave it out"),
        ("nli", ["a", "nuetral"], {}, "Did you mean 'neutral'"),
        ("nli", ["a", "Neutral", "neutral"], {}, "different foil"),
        ("nli", ["a", any_of(0, 1, 2), REST], {}, "every label"),
        ("nli", [("a", "")], {}, "text_pair is empty"),
        ("nli", ["a"], {"prefix": "b"}, "no `prefix`"),
        ("nli", [[USER]], {}, "no chat"),
        ("mlm", ["no mask"], {}, r"no masks. Put one \[MASK\]"),
        ("mlm", ["[MASK] a [MASK]"], {}, "2 masks"),
        ("mlm", ["a [MASK]", "🤗", "dog"], {}, "only the unknown token"),
        ("mlm", ["a [MASK]", "Dog", "dog"], {}, "different foil"),
        ("mt", ["a", "猫", "dog"], {}, "only the unknown token"),
    ],
)
def test_a_bad_question(model, arguments, options, message):
    refused(message, tiny.model(*MODELS[model]).explain, *arguments, **options)


def test_a_bad_call():
    lm, nli = tiny.model(*MODELS["lm"]), tiny.model(*MODELS["nli"])
    refused("writes text", nli.generate, "a")
    refused("Give the foils", lm.explain_foils, "a", "dog")
    refused("must be a list", lm.explain_foils, "a", "dog", "cat")
    refused("list of questions", lm.explain_many, "a dog")
    refused("Did you mean", lm.explain_many, ["a"], method="erase")
    refused("{text}", lm.as_classifier, "Review:", ["a", "b"])
    refused("share an outcome", lm.as_classifier, "{text}", {"a": "yes", "b": "yes"})
    refused("no {text_pair}", lm.as_classifier("{text}", ["a", "b"]).explain, ("a", "b"))
    refused("Give its index: 0, 2", lm.explain_word, "a", " is it is", "is")
    refused("needs its tokenizer", rather.wrap, tiny.parts(*MODELS["lm"])[0])
    refused("is a causal-lm model", rather.wrap, *tiny.parts(*MODELS["lm"]), task="classifier")
    refused("not reorder", rather.wrap, *tiny.parts(*MODELS["nli"]), labels=tiny.LABELS[::-1])
    refused("use load", rather.wrap, "gpt2")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([2.0, -1.0], "outside 0 to 1"),
        ([0.9, 0.9], "multi-label"),
        ([1, 0, 0], "shape"),
        ("a", "numbers"),
    ],
)
def test_a_function_that_gives_no_probabilities(row, message):
    model = rather.wrap(lambda texts: [row] * len(texts), labels=["a", "b"])
    refused(message, model.explain, "a dog")


def test_a_function_has_no_insides():
    model = rather.wrap(lambda texts: np.full((len(texts), 2), 0.5), labels=["a", "b"])
    refused("no gradients", model.explain, "a dog", method="input-x-gradient")
    refused("Use `erase=.delete", model.explain, "a dog", erase="zero")
    refused("no tokens", model.explain, "a dog", unit="token")


def test_broken_weights():
    network, tokenizer = tiny.build(*MODELS["nli"])
    network.classifier.weight.data[:] = np.nan
    refused("not a number", rather.wrap(network, tokenizer).explain, "a dog")


def test_a_bad_checkpoint(tmp_path):
    refused("save_pretrained", rather.load, tmp_path)
    network, tokenizer = tiny.build(*MODELS["nli"])
    network.save_pretrained(tmp_path)
    refused("tokenizer", rather.load, tmp_path)
    tokenizer.save_pretrained(tmp_path)
    refused("Did you mean 'classifier'", rather.load, tmp_path, task="classify")
    refused("not available", rather.load, tmp_path, device="cuda:99")
    refused("Unknown dtype", rather.load, tmp_path, dtype="int8")
    network.bert.save_pretrained(tmp_path)
    refused("BertModel is not a classifier", rather.load, tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    refused("no safetensors", rather.load, tmp_path, task="classifier")


@pytest.mark.parametrize(
    ("kind", "fix"),
    [
        (hub.GatedRepoError, "hf auth login"),
        (hub.RevisionNotFoundError, "no such `revision`"),
        (hub.RepositoryNotFoundError, "Check the spelling"),
    ],
)
def test_each_refusal_of_the_hub_names_its_fix(kind, fix, monkeypatch):
    def refuse(*arguments, **options):
        # As transformers does it: an OSError, with the hub's own error as its cause.
        raise OSError("refused") from kind.__new__(kind)

    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", refuse)
    with pytest.raises(rather.RatherError, match=fix):
        rather.load("someone/model")
