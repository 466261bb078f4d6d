"""No stored answer is served or joined to others, unless today's model gives it."""

import random

import numpy as np
import pytest

import rather
from rather import RatherError
from rather.core.errors import Outage
from rather.jobs import Folder
from tests import tiny
from tests.served import fakes

TEXTS = [f"{'bad' if n % 2 else 'good'} row {n}" for n in range(48)]
ROWS = [{"text": text, "label": "b" if n % 2 else "a"} for n, text in enumerate(TEXTS)]


def first(text):
    return 0.9 if "bad" in text else 0.2 if "good" in text else 0.4


def model(function=first, seen=None):
    def predict(texts):
        if seen is not None:
            seen.extend(texts)
        return list(map(function, texts))

    return rather.wrap(predict, labels=["a", "b"])


@pytest.mark.parametrize("job", [rather.run, rather.errors])
@pytest.mark.parametrize("row", [32, 41, 47])
def test_a_function_that_differs_in_one_late_row_is_refused(job, row, parts_of, tmp_path):
    job(model(), ROWS, tmp_path, part_size=16)
    before, changed = parts_of(tmp_path), model(lambda t: abs((t == TEXTS[row]) - first(t)))
    with pytest.raises(RatherError, match=r"answers have changed[^$]*`overwrite=True`"):
        job(changed, ROWS, tmp_path, part_size=16)
    assert parts_of(tmp_path) == before


@pytest.mark.parametrize("method", ["erasure", "shapley"])
def test_a_function_that_differs_only_on_edited_texts_is_refused(method, tmp_path):
    rather.run(model(), TEXTS, tmp_path, method=method)
    with pytest.raises(RatherError, match="answers have changed"):
        rather.run(model(lambda t: first(t) if t in TEXTS else 0.6), TEXTS, tmp_path, method=method)


def test_every_rows_strongest_erasure_is_checked(tmp_path):
    rather.run(model(), TEXTS, tmp_path)
    with pytest.raises(RatherError, match="answers have changed"):
        rather.run(model(lambda t: 0.7 if t.strip() == "row 40" else first(t)), TEXTS, tmp_path)


def test_a_slight_change_gets_todays_answers(tmp_path):
    changed = model(lambda text: first(text) + 0.005 * (text == TEXTS[40]))
    rather.run(model(), TEXTS, tmp_path, part_size=16)
    assert list(rather.run(changed, TEXTS, tmp_path, part_size=16)) == list(
        rather.run(changed, TEXTS)
    )


def test_clusters_are_checked_against_every_foil(tmp_path):
    def function(odd):
        def logits(texts):
            rows = [[9, *np.random.default_rng(list(t.encode())).random(5)] for t in texts]
            return np.array(rows) + np.outer([t == odd for t in texts], np.eye(6)[5])

        return rather.wrap(logits, labels=list("abcdef"), logits=True)

    job = {"corpus": TEXTS, "out": tmp_path, "fact": "a", "clusters": 2}
    rather.cluster(function(None), **job)
    last = [*Folder(tmp_path).records()][-1]["first"]["segments"][0]["text"]
    with pytest.raises(RatherError, match="answers have changed"):
        rather.cluster(function(last), **job)


def test_resuming_an_unchanged_function_costs_far_less_than_its_work(tmp_path):
    texts, seen = [f"{text} {' '.join('abcdefghijklmnopqrstuvwxyz')}" for text in TEXTS], []
    rather.run(model(seen=seen), texts, tmp_path)
    whole = len(seen)
    rather.run(model(seen=seen), texts, tmp_path)
    assert len(seen) - whole < whole / 4


def test_a_noisy_function_runs_to_the_end(tmp_path):
    chance = random.Random(0)
    noisy = model(lambda text: first(text) + 0.05 * chance.random())
    assert len(list(rather.run(noisy, TEXTS, tmp_path, part_size=4))) == 48


@pytest.mark.parametrize("revealed", [False, True])
@pytest.mark.slow
def test_a_swap_at_row_41_keeps_only_the_rows_before_its_part(revealed, tmp_path):
    swapped = []

    def function(text):
        if text == TEXTS[40] and not swapped:
            swapped.append(True)
            if revealed:
                raise Outage("The replies name another model.")
        return abs(any(swapped) - first(text))

    with pytest.raises(Outage, match="another model" if revealed else "changed while the job ran"):
        rather.run(model(function), TEXTS, tmp_path, part_size=16)
    expected = list(rather.run(model(), TEXTS))
    assert list(rather.read_run(tmp_path, partial=True)) == expected[:32]
    with pytest.raises(RatherError, match="answers have changed"):
        rather.run(model(function), TEXTS, tmp_path, part_size=16)
    assert list(rather.run(model(), TEXTS, tmp_path, part_size=16)) == expected


@pytest.mark.slow
def test_a_server_that_swaps_its_weights_under_one_name_stops_the_run(tmp_path, monkeypatch):
    texts = [f"the {word} is" for word in tiny.WORDS[:6]]
    job = {"data": texts, "out": tmp_path, "fact": "here", "foil": "not", "part_size": 2}
    with fakes.serving("vllm") as server:
        weights, write = server.network, Folder.write

        def swapping(*arguments):
            write(*arguments)
            server.network = tiny.build("llama", "causal-lm", initializer_range=0.6)[0]

        with monkeypatch.context() as patched:
            patched.setattr(Folder, "write", swapping)
            with pytest.raises(Outage, match="changed while the job ran"):
                rather.run(server.url, **job)
        assert Folder(tmp_path).done() == 2
        with pytest.raises(RatherError, match="answers have changed"):
            rather.run(server.url, **job)
        server.network, server.noise = weights, 0.02
        assert len(list(rather.run(server.url, **job))) == 6


def test_a_hook_is_a_change_though_no_weight_shows_it(tmp_path):
    network, tokenizer = tiny.build("bert", "classifier")
    hooked, texts = rather.wrap(network, tokenizer), [f"the {word}" for word in tiny.WORDS[:8]]
    rather.run(hooked, texts, tmp_path / "run")
    before, _ = rather.hidden_states(hooked, texts, cache=tmp_path / "cache")
    network.bert.pooler.register_forward_hook(lambda _, __, states: -states)
    with pytest.raises(RatherError, match="answers have changed"):
        rather.run(hooked, texts, tmp_path / "run")
    after, _ = rather.hidden_states(hooked, texts, cache=tmp_path / "cache")
    np.testing.assert_allclose(after, -before, atol=1e-5)


def test_rows_that_an_earlier_version_erased_otherwise_are_done_again(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("rather.jobs.folder.RESULTS", 2)
        rather.run(model(lambda text: first(text) if text in TEXTS else 0.6), TEXTS, tmp_path)
    assert list(rather.run(model(), TEXTS, tmp_path)) == list(rather.run(model(), TEXTS))


@pytest.mark.slow
def test_a_served_row_that_differs_alone_is_done_again_alone(tmp_path):
    texts, notes = [f"the {word} is" for word in tiny.WORDS[:6]], []
    job = {"data": texts, "fact": "here", "foil": "not"}
    with fakes.serving("vllm") as server:
        expected = list(rather.run(server.url, out=tmp_path, **job))
        rows, records = (folder := Folder(tmp_path)).read(0)
        records[5]["explanation"]["margin"] += 1
        folder.write(0, rows, records)
        assert list(rather.run(server.url, out=tmp_path, note=notes.append, **job)) == expected
    assert any(note.startswith("Rows to do again") and note.endswith(": 1.") for note in notes)


def test_a_ranking_function_resumes_until_it_changes(tmp_path):
    def ranker(odd=None):
        return rather.wrap(
            lambda pairs: [len(t) + (q == odd) * t.count("o") for q, t in pairs], task="ranker"
        )

    rows = [{"query": text, "chosen": "a row", "rejected": "a row too long"} for text in TEXTS]
    for job in (rather.run, rather.errors):
        out, notes = tmp_path / job.__name__, []
        job(ranker(), rows, out)
        job(ranker(), rows, out, note=notes.append)
        assert "The job is finished already." in notes
        with pytest.raises(RatherError, match="answers have changed"):
            job(ranker(TEXTS[40]), rows, out)


@pytest.mark.parametrize(
    ("owner", "options"),
    [("vllm", {"documents_column": "docs", "template": "{documents} {question}"}), ("system", {})],
)
@pytest.mark.slow
def test_citations_and_bounds_from_an_unchanged_server_are_kept(owner, options, tmp_path):
    rows = [{"text": f"the {word}", "docs": ["a dog.", "a cat."]} for word in ("dog", "cat")]
    job, notes = {"data": rows, "out": tmp_path, **options}, []
    with fakes.serving(owner) as server:
        job |= {"fact": "here"} if options else {}
        assert len(list(rather.run(server.url, **job))) == 2
        rather.run(server.url, **job, note=notes.append)
    assert notes[-1] == "The job is finished already." and not any("again" in n for n in notes)
