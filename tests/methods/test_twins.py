"""Every method equals its slow twin, and Captum, on every architecture."""

import pytest
import torch
from captum.attr import FeatureAblation, InputXGradient, IntegratedGradients, Saliency

import rather
from rather.core.settings import SCORES
from tests import tiny
from tests.cases import assert_close, each, one_of_each
from tests.twin import Twin

lengths = pytest.mark.parametrize("long", [False, True], ids=["one-token", "several-tokens"])


@each()
@lengths
@pytest.mark.slow
def test_erasure(case, long):
    # The longer input passes the attention window of the models that have one.
    question = case.question(seed=long, words=13 if long else 4, long=long)
    twin, sides = case.twin(question), (question["fact"], question["foil"])
    for erase in case.model.backend.erasers:
        (e,) = case.model.explain_many([question], erase=erase)
        assert e.settings.erase == erase
        assert_close(e.scores, twin.erasure(*sides, erase))
    assert e.margin == pytest.approx(twin.scalar(*sides).item(), abs=1e-4)
    assert e.fact_probability == pytest.approx(twin.log_probability(sides[0]).exp().item(), 1e-3)


@each()
@lengths
def test_gradients(case, long):
    question = case.question(seed=2 + long, words=13 if long else 4, long=long)
    twin, sides = case.twin(question), (question["fact"], question["foil"])
    (product,) = case.model.explain_many([question], method="input-x-gradient")
    (norm,) = case.model.explain_many([question], method="gradient-norm")
    assert_close(product.scores, twin.input_x_gradient(*sides))
    assert_close(norm.scores, twin.gradient_norm(*sides))
    assert product.margin == pytest.approx(twin.scalar(*sides).item(), abs=1e-4)


@one_of_each
@lengths
@pytest.mark.parametrize("contrastive", [True, False])
@pytest.mark.parametrize("score", SCORES)
def test_every_score(case, long, contrastive, score):
    question, how = case.question(long=long), {"score": score, "contrastive": contrastive}
    twin, sides = case.twin(question), (question["fact"], question["foil"])
    for options, expected in (
        ({"erase": "zero"}, twin.erasure(*sides, "zero", **how)),
        ({"method": "input-x-gradient"}, twin.input_x_gradient(*sides, **how)),
        ({"method": "gradient-norm"}, twin.gradient_norm(*sides, **how)),
    ):
        (e,) = case.model.explain_many([question], **options, **how)
        assert_close(e.scores, expected)
        assert e.margin == pytest.approx(twin.scalar(*sides).item(), abs=1e-4)


def by_captum(twin, fact, foil, erase, steps=6):
    """Each method's scores by Captum, which sees only a function of the embeddings."""

    def margin(batch):
        return torch.stack([twin.scalar(fact, foil, embedded) for embedded in batch]).float()

    inputs = twin.embed(twin.ids)[None].requires_grad_()
    baselines = twin.erased([n for word in twin.words for n in word], erase)[0][None]
    groups = torch.full((1, len(twin.ids), 1), len(twin.words))
    for number, word in enumerate(twin.words):
        groups[0, word] = number
    ablated = FeatureAblation(margin).attribute(inputs, baselines, feature_mask=groups)
    integral, delta = IntegratedGradients(margin).attribute(
        inputs, baselines, n_steps=steps, return_convergence_delta=True
    )
    return delta.item(), {
        "erasure": [ablated[0, word[0], 0].item() for word in twin.words],
        "input-x-gradient": twin.by_word(InputXGradient(margin).attribute(inputs)[0]),
        "gradient-norm": twin.by_word(Saliency(margin).attribute(inputs, abs=True)[0]),
        "integrated-gradients": twin.by_word(integral[0]),
    }


def check_against_captum(model, twin, question, **options):
    erase = next(each for each in model.backend.erasers if each in ("mask", "zero"))
    delta, expected = by_captum(twin, question["fact"], question["foil"], erase)
    for method, scores in expected.items():
        own = {"method": method, "erase": erase if method == "erasure" else None}
        (e,) = model.explain_many([question], steps=6, **own, **options)
        assert_close(e.scores, scores)
    assert e.completeness_error == pytest.approx(delta, abs=2e-3 * max(1, abs(e.scores).max()))


@each()
def test_captum_agrees(case):
    question = case.question(seed=4, words=4)
    check_against_captum(case.model, case.twin(question), question)


@one_of_each
@pytest.mark.parametrize("contrastive", [True, False])
@pytest.mark.parametrize("score", SCORES)
def test_integrated_gradients_add_up_to_the_change(case, score, contrastive):
    question, how = case.question(words=3), {"score": score, "contrastive": contrastive}
    # With its own epsilon, T5 jumps right beside the zero baseline; the next test covers that.
    parts = tiny.build(*case, **{"layer_norm_epsilon": 0.1} if case.task == "seq2seq" else {})
    twin = Twin(*parts, case.task, question["input"], question.get("prefix", ""))
    sides = question["fact"], question["foil"]
    (e,) = rather.wrap(*parts).explain_many(
        [question], method="integrated-gradients", steps=400, **how
    )
    erased = twin.erased([n for word in twin.words for n in word], e.settings.erase)
    change = (twin.scalar(*sides, **how) - twin.scalar(*sides, *erased, **how)).item()
    assert e.scores.sum() == pytest.approx(change, rel=0.02)
    assert e.completeness_error == pytest.approx(e.scores.sum() - change, abs=1e-5)


def test_an_integral_that_misses_says_so():
    e = tiny.model("t5", "seq2seq").explain("a dog", "is", "are", method="integrated-gradients")
    assert abs(e.completeness_error) > 0.01
    assert "did not converge" in e.warnings[0]


def test_input_x_gradient_is_refused_only_where_it_is_zero_by_construction():
    def explain(epsilon):
        lm = rather.wrap(*tiny.build("bloom", "causal-lm", layer_norm_epsilon=epsilon))
        return lm.explain("the big dog", "is", "are", method="input-x-gradient")

    assert abs(explain(0.1).scores).max() > 1e-3
    with pytest.raises(rather.RatherError, match="zero for every word"):
        explain(1e-5)


@one_of_each
def test_a_bigram_is_erased_whole_and_sums_gradients(case):
    question = case.question(words=3)
    twin, sides = case.twin(question), (question["fact"], question["foil"])
    (e,) = case.model.explain_many([question], ngrams=2, erase="zero", segment=0)
    both = twin.erased(twin.words[0] + twin.words[1], "zero")
    assert len(e.units) == 5
    assert_close(e.scores[3], (twin.scalar(*sides) - twin.scalar(*sides, *both)).item())
    (e,) = case.model.explain_many([question], ngrams=2, method="gradient-norm", segment=0)
    assert_close(e.scores[3:], e.scores[:2] + e.scores[1:3])


def margins(network, **inputs):
    logits = network(**inputs).logits.detach()
    return logits[:, 0] - logits[:, 1]


def test_a_model_that_pads_its_own_input(monkeypatch):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 32, "attention_window": 8}
    monkeypatch.setitem(tiny.ARCHITECTURES, "longformer", (tiny.roberta_tokenizer, sizes))
    network, tokenizer = tiny.build("longformer", "classifier")
    embedded = network.get_input_embeddings()(torch.tensor([tokenizer.encode("a big dog")] * 4))
    embedded.data[[1, 2, 3], [1, 2, 3]] = 0
    first = torch.tensor([[1, 0, 0, 0, 0]] * 4)
    whole, *erased = margins(network, inputs_embeds=embedded, global_attention_mask=first)
    e = rather.wrap(network, tokenizer).explain("a big dog", 0, 1, erase="zero")
    assert_close(e.scores, whole - torch.stack(erased))


def test_a_model_that_transposes_its_input_is_refused_rather_than_misread(monkeypatch):
    sizes = {"d_model": 16, "n_layer": 2, "n_head": 2, "d_head": 8, "d_inner": 32}
    monkeypatch.setitem(tiny.ARCHITECTURES, "xlnet", (tiny.bert_tokenizer, sizes))
    network, tokenizer = tiny.build("xlnet", "classifier")
    model, texts = rather.wrap(network, tokenizer), ["a dog", "[MASK] dog", "a [MASK]"]
    whole, *erased = margins(network, **tokenizer(texts, return_tensors="pt"))
    assert_close(model.explain("a dog", 0, 1, erase="mask").scores, whole - torch.stack(erased))
    for ngrams in (1, 2):  # with bigrams the batch is square: four rows of four tokens
        with pytest.raises(rather.RatherError, match="erase='mask'"):
            model.explain("a dog", 0, 1, erase="zero", ngrams=ngrams)
