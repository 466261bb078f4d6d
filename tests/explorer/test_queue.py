"""Many clients, overload and abandoned requests, against a real server on loopback."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx2
import pytest

import rather
from rather.explorer import app
from rather.explorer.answering import Answerer
from rather.explorer.app import explorer
from tests import tiny

STREAM = {"Accept": app.STREAM}
# More words than a function is given in one batch.
LONG = " ".join(f"w{n}" for n in range(600))


@pytest.fixture
def connect(served):
    def to(model, **arguments):
        address = served(explorer(Answerer(model, {}), **arguments))
        clients.append(httpx2.Client(base_url=address, trust_env=False, timeout=60))
        return clients[-1]

    clients = []
    yield to
    for client in clients:
        client.close()


@pytest.fixture
def jobs(monkeypatch):
    """Each job that the worker is offered, and its future."""
    seen, submit = [], app.Worker.submit

    def noting(self, job):
        seen.append((job, submit(self, job)))
        return seen[-1][1]

    monkeypatch.setattr(app.Worker, "submit", noting)
    return seen


def test_twenty_clients_each_get_their_own_answer_or_a_clean_refusal(connect):
    model, methods = tiny.model("gpt2", "causal-lm"), ["erasure", "input-x-gradient"]
    questions = [
        {"input": f"He said {word} to the", "fact": "dog", "foil": "cat", "method": methods[n % 2]}
        for n, word in enumerate(tiny.WORDS[:20])
    ]
    expected = [model.explain(**question).to_dict() for question in questions]
    client, together = connect(model), threading.Barrier(20)

    def ask(question):
        together.wait()
        return client.post("/api/explain", json=question)

    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(ask, questions))
    assert sum(reply.status_code == 200 for reply in replies) >= app.CAPACITY
    for reply, own in zip(replies, expected, strict=True):
        assert reply.json() == own or (reply.status_code, list(reply.json())) == (503, ["error"])


def test_overload_is_refused_while_the_model_is_still_busy(connect, gated):
    client = connect(gated.model, capacity=3)
    with ThreadPoolExecutor(8) as pool:
        asked = [pool.submit(client.post, "/api/explain", json={"input": "a b"}) for _ in range(8)]
        replies = (each.result() for each in as_completed(asked))
        refused = [next(replies) for _ in range(5)]
        assert client.get("/api/info").status_code == 200
        gated.open.set()
        assert [reply.status_code for reply in replies] == [200] * 3
    assert all(each.status_code == 503 and each.headers["Retry-After"] for each in refused)
    assert client.post("/api/explain", json={"input": "a b"}).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_an_abandoned_request_stops_after_its_batch(connect, gated, jobs, stream):
    client, body = connect(gated.model), {"input": LONG, "fact": "long", "foil": "short"}
    if stream:
        with client.stream("POST", "/api/explain", json=body, headers=STREAM):
            assert gated.entered.wait(30)
    else:
        with pytest.raises(httpx2.ReadTimeout):
            client.post("/api/explain", json=body, timeout=httpx2.Timeout(30, read=1))
        assert gated.entered.wait(30)
    ((job, future),) = jobs
    assert job.abandoned.wait(30)
    gated.open.set()
    future.result(30)
    assert len(gated.batches) == 1
    assert client.post("/api/explain", json=body).status_code == 200
    assert len(gated.batches) > 3


def test_an_abandoned_request_leaves_the_queue_unrun(connect, gated, jobs):
    client, left = connect(gated.model, capacity=2), threading.Event()
    with client.stream("POST", "/api/explain", json={"input": "first"}, headers=STREAM) as first:
        with client.stream(
            "POST", "/api/explain", json={"input": "next"}, headers=STREAM
        ) as second:
            lines = second.iter_lines()
            assert json.loads(next(lines)) == {"progress": {"waiting": True}}
        jobs[1][1].add_done_callback(lambda _: left.set())
        assert left.wait(30)
        with client.stream("POST", "/api/explain", json={"input": "last"}, headers=STREAM) as third:
            assert third.status_code == 200
            gated.open.set()
            assert all(b'"result"' in each.read() for each in (first, third))
    assert not any("next" in batch for batch in gated.batches)


def test_a_model_that_fails_does_not_stop_the_worker(connect):
    model = rather.wrap(lambda texts: [1 / len(text) for text in texts], labels=["no", "yes"])
    client = connect(model)
    failed = client.post("/api/explain", json={"input": "alone"})
    assert failed.status_code == 400 and "ZeroDivisionError" in failed.text
    assert client.post("/api/explain", json={"input": "two words"}).status_code == 200
