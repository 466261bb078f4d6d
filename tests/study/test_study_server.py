import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx2
import numpy as np
import pytest
from fastapi.testclient import TestClient

import rather
from rather.features.study import store
from rather.features.study.result import Trial
from rather.features.study.server import shown, study_app
from rather.hosting import Site
from tests import tiny
from tests.study import scripted


def client_of(folder, link=0):
    opened = store.Store(folder)
    headers = {"X-Link": list(opened.participants)[link]}
    app = Site(secret_links=True).guard(study_app(opened))
    return TestClient(app, base_url="http://localhost", headers=headers)


def changed(study, explanation=lambda each: each, item=lambda each: each):
    def change(old):
        new = {name: tuple(map(explanation, both)) for name, both in old.explanations.items()}
        return item(replace(old, explanations=new))

    return replace(study, items=tuple(map(change, study.items)))


def sent(study):
    return json.dumps([shown(study, trial) for each in study.schedules for trial in each])


def test_what_is_sent_is_the_same_whatever_the_answer(study):
    def other_choice(e):
        return replace(e, margin=-e.margin, fact_probability=0, foil_probability=0, warnings=("x",))

    opposite = changed(
        study, other_choice, lambda i: replace(i, margin=-i.margin, line=0, group="")
    )
    assert opposite.answer(Trial(0, 0, True)) != study.answer(Trial(0, 0, True))
    assert sent(opposite) == sent(study)
    assert sent(changed(study, lambda e: replace(e, scores=4 * e.scores))) == sent(study)


def test_what_is_sent_does_not_tell_which_word_is_true(study):
    def swapped(item):
        explanations = {name: both[::-1] for name, both in item.explanations.items()}
        return replace(item, fact=item.foil, foil=item.fact, explanations=explanations)

    turned = changed(study, item=swapped)
    for trial in study.schedules[0]:
        assert shown(turned, trial._replace(fact_first=not trial.fact_first)) == shown(study, trial)


def test_hidden_signs_and_explanations_are_not_sent(study):
    negated = changed(study, lambda e: replace(e, scores=-e.scores))
    assert sent(negated) != sent(study)
    assert sent(replace(negated, display="magnitude")) == sent(replace(study, display="magnitude"))
    text = study.items[0].context.segments[0].text
    assert shown(study, Trial(0, 0, True))["passages"] == [{"name": "", "pieces": [{"text": text}]}]


def test_colours_are_the_scores_over_the_largest(study):
    trial = Trial(3, 4, False)
    scores, (passage,) = study.explanation(trial).scores, shown(study, trial)["passages"]
    strengths = [piece["strength"] for piece in passage["pieces"] if "strength" in piece]
    assert strengths == pytest.approx(scores / np.abs(scores).max(), abs=0.0051)


@pytest.mark.parametrize(
    ("model", "options", "names", "gap"),
    [
        (("t5", "seq2seq"), {}, ["Input", "Output"], True),
        (("llama", "causal-lm"), {"chat": True}, ["user", "Output"], True),
        (("roberta", "masked-lm"), {}, [""], False),
        (("bert", "classifier"), {}, [""], False),
    ],
)
@pytest.mark.slow
def test_other_kinds_of_model(model, options, names, gap, tmp_path):
    rows = scripted.rows(500)
    if model[1] == "classifier":
        rows = [
            {**row, "fact": tiny.LABELS[n % 3], "foil": tiny.LABELS[(n + 1) % 3]}
            for n, row in enumerate(rows)
        ]
    if model[1] == "masked-lm":
        rows = [{**row, "text": row["text"].replace(" ", " [MASK] ", 1)} for row in rows]
    study = rather.study.create(
        tiny.model(*model), rows, tmp_path, trials=3, method="gradient-norm", **options
    )
    assert study.script_accuracy(1) is None
    for trial in study.schedules[0]:
        page = shown(study, trial)
        assert ([each["name"] for each in page["passages"]], page["gap"]) == (names, gap)
        assert not (page["legend"] or {}).get("signed")


@pytest.mark.slow
def test_a_link_resumes_and_each_response_counts_once(folder, study):
    for number, trial in enumerate(study.schedules[1]):
        if number % 7 == 0:
            client = client_of(folder, 1)
        state = client.get("/api/trial").json()
        assert state == {"answered": number, "total": 20, "trial": shown(study, trial)}
        reply, answer = scripted.reply(state), study.answer(trial)
        ahead = client.post("/api/response", json={**reply, "trial": number + 2})
        assert ahead.status_code == 409 and list(ahead.json()) == ["error"]
        for _ in range(2):
            told = client.post("/api/response", json=reply).json()
            assert told == {"correct": answer == 0, "preferred": answer}
        assert client.post("/api/response", json={**reply, "choice": 1}).status_code == 409
    assert client.get("/api/trial").json()["trial"] is None
    assert client.post("/api/response", json={**reply, "trial": 21}).status_code == 409
    assert [a[:3] for a in store.Store(folder).answers()] == [(2, n + 1, 0) for n in range(20)]


def test_bad_requests_store_and_tell_nothing(folder):
    client = client_of(folder)
    reply = scripted.reply(client.get("/api/trial").json())
    for change, status in (
        ({"choice": 2}, 422),
        ({"choice": "0"}, 422),
        ({"seconds": -1}, 422),
        ({"participant": 2}, 422),
        ({"trial": 0}, 409),
        ({"trial": 10**30}, 409),
        ({"useful": None if reply["useful"] else True}, 400),
    ):
        refused = client.post("/api/response", json=reply | change)
        assert (refused.status_code, list(refused.json())) == (status, ["error"])
    for headers in ({"X-Link": ""}, {"X-Link": "1"}):
        assert client.get("/api/trial", headers=headers).status_code == 403
        assert client.post("/api/response", json=reply, headers=headers).status_code == 403
    assert client.get("/study.sqlite").status_code == 404
    assert not store.Store(folder).answers()


def test_a_response_that_cannot_be_stored_is_not_acknowledged(folder):
    client = client_of(folder)
    reply = scripted.reply(client.get("/api/trial").json())
    moved = (folder / store.FILE).rename(folder / "moved")
    refused = client.post("/api/response", json=reply)
    assert refused.status_code == 503 and str(folder) not in refused.text
    moved.rename(folder / store.FILE)
    assert client.post("/api/response", json=reply).status_code == 200


def test_of_two_windows_answering_at_once_one_counts(folder, study):
    useful = study.explanation(study.schedules[0][0]) and True

    def answer(choice):
        with suppress(store.Conflict):
            store.Store(folder).record(1, 1, choice, useful, None)
            return choice

    with ThreadPoolExecutor(8) as pool:
        accepted = set(pool.map(answer, [0, 1] * 4)) - {None}
    assert [{each.choice} for each in store.Store(folder).answers()] == [accepted]


# Any import of torch fails in this process.
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from rather.cli import main; main()"


@contextmanager
def server(folder, links):
    command = [sys.executable, "-c", WITHOUT_TORCH, "study", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, [process.stdout.readline().split()[1] for _ in range(links)]
        finally:
            process.kill()


@pytest.mark.slow
def test_fifty_links_at_once_and_a_killed_server_lose_nothing(resized, tmp_path):
    store.create(tmp_path, resized(50, trials=10))
    acknowledged, lock = {}, threading.Lock()

    def work(number, link, http, process, kill_at):
        address, secret = link.split("#")
        headers = {"X-Link": secret}
        with suppress(httpx2.TransportError):
            while (state := http.get(address + "api/trial", headers=headers).json())["trial"]:
                reply = scripted.reply(state, (number + state["answered"]) % 2)
                http.post(address + "api/response", json=reply, headers=headers).raise_for_status()
                with lock:
                    assert (number, reply["trial"]) not in acknowledged
                    acknowledged[number, reply["trial"]] = reply["choice"]
                    if len(acknowledged) == kill_at:
                        process.kill()

    for kill_at in (120, 300, None):
        with (
            server(tmp_path, 50) as (process, links),
            httpx2.Client(timeout=120, trust_env=False) as http,
            ThreadPoolExecutor(50) as pool,
        ):
            jobs = [
                pool.submit(work, *each, http, process, kill_at) for each in enumerate(links, 1)
            ]
            for job in jobs:
                job.result()
        stored = {each[:2]: each.choice for each in store.Store(tmp_path).answers()}
        assert acknowledged.items() <= stored.items()
        assert kill_at <= len(stored) < 500 if kill_at else len(stored) == 500

    command = [sys.executable, "-c", WITHOUT_TORCH, "study", "results", tmp_path, "--json"]
    results = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (results["finished"], len(results["responses"])) == (50, 500)
