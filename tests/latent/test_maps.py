"""The projection and the erasers, against the matrices that they avoid forming."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import entropy

import rather
from rather.features.concepts import probes
from rather.features.concepts.erasers import inlp, leace, mean_differences, random_like
from rather.latent import Head, projection, rank_projections

LABELS = list("abcde")


def layer(seed, rows=60, size=12):
    random = np.random.default_rng(seed)
    head = Head(random.normal(size=(5, size)), random.normal(size=5), LABELS)
    return random.normal(size=(rows, size)), head


def concept(seed, kinds=2, rows=600, size=24):
    random = np.random.default_rng(seed)
    values = random.choice(kinds, rows, p=np.arange(1, kinds + 1) / sum(range(kinds + 1)))
    noise = random.normal(size=(rows, size)) @ random.normal(size=(size, size))
    return 3 + noise + random.normal(size=(kinds, size))[values], values


@given(st.integers(0, 1000))
def test_the_projection_is_equation_one_and_keeps_the_margin(seed):
    states, head = layer(seed)
    u = head.weight[1] - head.weight[3]
    kept = projection(head, "b", "d")(states)
    assert kept == pytest.approx(states @ np.outer(u, u) / (u @ u))
    assert kept @ u == pytest.approx(states @ u)


@pytest.mark.parametrize(
    ("foil", "rows"), [(rather.any_of("b", "D"), [1, 3]), (rather.REST, [1, 2, 3, 4])]
)
def test_a_group_keeps_each_members_margin_and_nothing_else(foil, rows):
    states, head = layer(0)
    contrasts = head.weight[0] - head.weight[rows]
    assert projection(head, 0, foil)(states) == pytest.approx(
        states @ np.linalg.pinv(contrasts) @ contrasts
    )


def test_a_wide_state_needs_no_square_matrix():
    states, head = layer(0, rows=2, size=300_000)
    assert projection(head, "a", "b")(states).shape == states.shape


def test_labels_with_equal_rows_project_to_nothing():
    assert not projection(Head(np.ones((2, 3))), "0", "1")([1.0, 2.0, 3.0]).any()


def test_the_divergence_matches_a_row_by_row_twin():
    states, head = layer(1)
    ranking = rank_projections(states, head)
    p = softmax(states @ head.weight.T + head.bias, axis=1)
    assert ranking.rows == len(states)
    for effect in ranking.effects:
        fact, foil = LABELS.index(effect.fact), LABELS.index(effect.foil)
        u, own = head.weight[fact] - head.weight[foil], p.argmax(1) == fact
        q = softmax(np.outer(states @ u, u) / (u @ u) @ head.weight.T + head.bias, axis=1)
        divergence = entropy(p, q, axis=1) + entropy(q, p, axis=1)
        assert (effect.value, effect.rows) == (pytest.approx(divergence[own].mean()), own.sum())
    assert [e.value for e in ranking.effects] == sorted(
        (e.value for e in ranking.effects), reverse=True
    )


def test_one_logit_is_a_sigmoid_and_tensors_are_read():
    linear = torch.nn.Linear(4, 1)
    states = np.random.default_rng(0).normal(size=(5, 4))
    logits = linear(torch.tensor(states).float()).detach().numpy()[:, 0]
    table = Head(linear.weight, linear.bias, ["no", "yes"]).log_probabilities(states)
    assert np.exp(table[:, 1]) == pytest.approx(expit(logits), abs=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Head([1.0, 2.0]), "one row for each label"),
        (lambda: Head(np.ones((3, 2)), [1.0]), "Give one a label"),
        (lambda: Head(np.ones((2, 2)), labels=["a", "a"]), "its own name"),
        (lambda: rank_projections(np.ones((4, 3)), Head(np.eye(2))), "reads 2 numbers"),
        (lambda: rank_projections([[np.nan, 1]], Head(np.eye(2))), "finite"),
        (lambda: rank_projections(np.eye(2), Head(np.eye(2), multi_label=True)), "multi-label"),
        (lambda: projection(Head(np.eye(2)), "x", "1"), "Unknown label"),
        (lambda: projection(Head(np.eye(2)), "1", "1"), "foil"),
        (lambda: projection(Head(np.eye(2)), "0", "1")(np.ones(3)), "states of 2 numbers"),
    ],
)
def test_bad_arrays_are_refused(call, message):
    with pytest.raises(rather.RatherError, match=message):
        call()


@pytest.mark.parametrize("kinds", [2, 3, 5])
def test_leace_equals_the_concept_erasure_package(kinds):
    states, values = concept(kinds, kinds)
    theirs = LeaceEraser.fit(
        torch.tensor(states),
        torch.tensor(np.eye(kinds)[values]),
        shrinkage=False,
        constrain_cov_trace=False,
    )
    unseen, _ = concept(99, kinds)
    ours = leace(states, shrinkage=0)(values)
    assert ours.rank == kinds - 1
    assert ours(unseen) == pytest.approx(theirs(torch.tensor(unseen)).numpy(), abs=1e-6)


@given(st.integers(0, 1000), st.integers(2, 4), st.sampled_from([(200, 8), (60, 100)]))
def test_leace_leaves_every_value_the_same_mean(seed, kinds, shape):
    states, values = concept(seed, kinds, *shape)
    values[:kinds] = range(kinds)
    erase = leace(states)(values)
    assert abs(mean_differences(erase(states), values)).max() < 1e-8
    assert erase(erase(states)) == pytest.approx(erase(states))


@pytest.mark.parametrize("kinds", [2, 3])
def test_inlp_converges_and_moves_states_more_than_leace(kinds):
    states, values = concept(0, kinds)
    erase = inlp(states)(values)
    gaps = [np.linalg.norm(mean_differences(each, values)) for each in (states, erase(states))]
    assert gaps[1] <= 0.01 * gaps[0]
    assert erase.read @ erase.read.T == pytest.approx(np.eye(erase.rank), abs=1e-8)
    assert np.linalg.norm(erase(states) - states) > np.linalg.norm(
        leace(states)(values)(states) - states
    )


def test_inlp_does_not_stop_at_a_rare_concept():
    random = np.random.default_rng(0)
    values = (np.arange(4000) % 25 == 0).astype(int)
    states = random.normal(size=(4000, 30)) * np.geomspace(0.3, 3, 30) + 0.2 * values[:, None]
    fold = probes.folds(states, values, 5, random)
    assert probes.cross_validated(states, values, fold) > 0.75
    assert probes.cross_validated(inlp(states)(values)(states), values, fold) < 0.55


def test_the_random_control_has_the_erasers_rank_and_centre():
    states, values = concept(0, 4)
    erase = leace(states)(values)
    control = random_like(erase, np.random.default_rng(0))
    assert np.linalg.matrix_rank(states - control(states)) == erase.rank == 3
    assert control(states).mean(0) == pytest.approx(states.mean(0))


def test_an_eraser_survives_a_file(tmp_path):
    states, values = concept(0)
    erase = leace(states)(values)
    erase.save(tmp_path / "eraser.json")
    assert np.array_equal(rather.read(tmp_path / "eraser.json")(states), erase(states))
    with pytest.raises(rather.RatherError, match="damaged"):
        type(erase).from_dict({**erase.to_dict(), "centre": [1.0]})
