"""`rather serve`, and browsing a saved run."""

import shutil

import httpx2
import pytest

import rather
from rather.hosting import Site
from tests import tiny

ROWS = [
    {"id": "a", "text": "A good day", "fact": "neutral", "foil": "entailment"},
    {"id": "b", "text": "A GOOD 100% book", "fact": "entailment", "foil": "neutral"},
    {"id": "c", "text": "The dog", "fact": "maybe", "foil": "neutral"},
    {"id": "d", "text": "The red house", "fact": "", "foil": ""},
]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("model"), "bert", "classifier")


@pytest.fixture(scope="module")
def folder(checkpoint, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    rather.run(checkpoint, ROWS, out, erase="zero", ngrams=2, part_size=2)
    return out


def reopened(api):
    """Checks that asking each row's question again gives the row's scores."""
    assert not api.get("/api/info").json()["warnings"]
    rows = [row for row in api.get("/api/rows").json()["rows"] if row["explanation"]]
    for row in rows:
        saved, again = row["explanation"], api.post("/api/explain", json=row["question"]).json()
        assert again["scores"] == pytest.approx(saved["scores"], abs=1e-4)
        assert (again["fact"], again["foil"]) == (saved["fact"], saved["foil"])
    return len(rows)


def test_rows_are_searched_filtered_sorted_and_paged(client, folder):
    api, saved = client(folder, browse_only=True), list(rather.read_run(folder).rows())
    margins = {row.id: row.explanation.margin for row in saved if row.explanation}

    def ids(**query):
        return [row["id"] for row in api.get("/api/rows", params=query).json()["rows"]]

    assert ids() == ["a", "b", "c", "d"]
    assert ids(offset=1, limit=2) == ["b", "c"]
    assert ids(search="good") == ["a", "b"]
    assert ids(search="%") == ["b"]
    assert ids(search="' OR 1 --") == []
    assert ids(show="bad") == ["c"]
    assert ids(show="foil-wins") == [name for name, margin in margins.items() if margin < 0]
    assert ids(fact="neutral", foil="entailment", search="day") == ["a"]
    assert ids(order="closest") == [*sorted(margins, key=lambda name: abs(margins[name])), "c"]
    assert api.get("/api/rows?order=record").status_code == 422
    assert api.post("/api/explain", json={"input": "a"}).status_code == 404


def test_rows_open_in_the_model_that_the_run_names(client, folder):
    assert reopened(client(folder)) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"fact": rather.any_of("Yes", "yes"), "foil": rather.REST, "method": "gradient-norm"},
        {"system": "Say yes.", "chat_options": {"hint": "He said"}, "segment": "user"},
    ],
)
def test_a_language_models_rows_are_asked_as_they_were(client, tmp_path, options):
    model = tiny.model("llama", "causal-lm")
    rather.run(model, [{"text": "Is the dog here?", "prefix": "It is"}], tmp_path, **options)
    assert reopened(client(tmp_path, model=model)) == 1


def test_renamed_labels_are_found_again(client, tmp_path):
    path = tiny.save(tmp_path / "model", "bert", "classifier")
    rather.run(rather.load(path, labels=["x", "y", "z"]), ["A good day"], tmp_path / "run")
    assert reopened(client(tmp_path / "run")) == 1


def test_another_model_is_warned_of(client, folder):
    info = client(folder, model=tiny.model("roberta", "classifier")).get("/api/info").json()
    assert "margin" in info["warnings"][0]


def test_a_run_is_browsed_when_its_model_cannot_be_had(client, gated, tmp_path):
    gated.open.set()
    rather.run(gated.model, ["A good day"], tmp_path)
    info = client(tmp_path).get("/api/info").json()
    assert info["model"] is None and "function" in info["warnings"][0]
    assert reopened(client(tmp_path, model=gated.model)) == 1


def test_an_unfinished_run_says_so(client, folder, tmp_path):
    shutil.copytree(folder, tmp_path / "run")
    max((tmp_path / "run" / "parts").iterdir()).unlink()
    run = client(tmp_path / "run", browse_only=True).get("/api/info").json()["run"]
    assert (run["done"], run["size"], run["counts"]["all"]) == (2, 4, 2)


def test_the_command_serves_until_interrupted(cli, checkpoint, monkeypatch):
    serve, seen = Site.serve, []

    def once(site, app, announce):
        def visit(address):
            announce(address)
            seen.append(httpx2.get(f"{address}/api/info", trust_env=False).json())
            raise KeyboardInterrupt

        serve(site, app, visit)

    monkeypatch.setattr(Site, "serve", once)
    ran = cli("serve", checkpoint, "--port", 0, "--labels", "x,y,z")
    assert ran.code == 0 and "http://127.0.0.1:" in ran.err
    assert seen[0]["model"]["labels"] == ["x", "y", "z"]


def test_mistakes_show_before_a_model_loads(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("RATHER_TOKEN", raising=False)
    for arguments, said in [
        (["--host", "0.0.0.0"], "--token"),
        (["--port", 70_000], "port"),
        (["--browse-only"], "run's folder"),
    ]:
        ran = cli("serve", tmp_path / "absent", *arguments)
        assert ran.code == 2 and said in ran.err
    with pytest.raises(rather.RatherError, match="not for serve"):
        rather.serve(tmp_path / "absent", method="shapley")
