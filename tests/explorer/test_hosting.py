"""The guard. Rules for other addresses are tried in process, so only loopback is ever bound."""

import httpx2
import pytest
from fastapi.testclient import TestClient

from rather import RatherError
from rather.hosting import Site, new_app

TOKEN = "a-token-for-these-tests"
app = new_app("test")


@app.get("/")
def home():
    return {"ok": True}


@app.post("/echo")
def echo(body: dict):
    if "expected" in body:
        raise RatherError("Do it another way.")
    if "unexpected" in body:
        raise KeyError("a private detail")
    return body


def connect(name="localhost:8000", **site):
    guarded = Site(**site).guard(app)
    return TestClient(guarded, base_url=f"http://{name}", raise_server_exceptions=False)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost", 200),
        ("LOCALHOST:9000", 200),
        ("127.0.0.1:8000", 200),
        ("[::1]:8000", 200),
        ("proxy.test", 200),
        ("other.test", 403),
        ("localhost.other.test:8000", 403),
        ("127.0.0.1.other.test", 403),
        ("", 403),
    ],
)
def test_loopback_answers_only_to_its_own_names(host, status):
    reply = connect(allow_hosts=["proxy.test"]).get("/", headers={"Host": host})
    assert reply.status_code == status


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:8000", 200),
        ("https://proxy.test", 200),
        ("http://localhost:9000", 403),
        ("http://other.test", 403),
        ("null", 403),
    ],
)
def test_pages_of_other_origins_are_refused(origin, status):
    reply = connect(allow_hosts=["proxy.test"]).post("/echo", json={}, headers={"Origin": origin})
    assert reply.status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "lab.test"])
def test_other_addresses_need_a_secret(host):
    with pytest.raises(RatherError, match="`token`"):
        Site(host)
    assert connect("lab.test", host=host, secret_links=True).get("/").status_code == 200
    assert connect("lab.test", host=host, token=TOKEN).get("/").status_code == 401


@pytest.mark.parametrize("token", ["", "short", "sixteen letters; or more"])
def test_a_weak_or_awkward_token_is_refused(token):
    with pytest.raises(RatherError, match="16 or more"):
        Site(token=token)


def test_the_token_works_as_a_header_or_once_in_the_address():
    client = connect("lab.test:8000", host="0.0.0.0", token=TOKEN)
    for wrong in (TOKEN[:-1], TOKEN + "x", "é"):
        assert client.get("/", params={"token": wrong}).status_code == 401
    assert client.get("/", headers={"Authorization": "Bearer no"}).status_code == 401
    assert client.get("/", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200

    reply = client.get("/", params={"token": TOKEN})
    assert reply.status_code == 200 and TOKEN not in str(reply.url)
    assert client.post("/echo", json={}).status_code == 200
    assert client.post("/echo", json={}, headers={"Origin": "http://other.test"}).status_code == 403


def test_a_large_body_is_refused_with_or_without_its_length(served):
    with httpx2.Client(base_url=served(app, Site(port=0, max_body=100)), trust_env=False) as client:
        body, kind = b'{"a": "' + b"x" * 200 + b'"}', {"Content-Type": "application/json"}
        for content in (body, iter([body[:80], body[80:]])):
            reply = client.post("/echo", content=content, headers=kind)
            assert (reply.status_code, "100 bytes" in reply.json()["error"]) == (413, True)


def test_every_failure_is_json_with_the_security_headers():
    client = connect()
    replies = {
        400: client.post("/echo", json={"expected": 1}),
        403: client.get("/", headers={"Host": "other.test"}),
        404: client.get("/docs"),
        422: client.post("/echo", content="{", headers={"Content-Type": "application/json"}),
        500: client.post("/echo", json={"unexpected": 1}),
    }
    for status, reply in replies.items():
        assert (reply.status_code, list(reply.json())) == (status, ["error"])
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self'")
    assert replies[400].json() == {"error": "Do it another way."}
    assert "private" not in replies[500].text


def test_a_port_in_use_names_the_fix(served):
    port = int(served(app).rpartition(":")[2])
    with pytest.raises(RatherError, match=r"in use.*`port`"):
        served(app, Site(port=port))
