"""Which claims count as supported, and what each display says of the others."""

from dataclasses import replace

import numpy as np
import pytest

import rather
from rather.citing.citation import Claim, weighed
from rather.explorer.display import card
from rather.explorer.saved_run import RowQuery, SavedRun
from rather.render import plain_text
from tests import tiny

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize(
    ("informed", "uninformed", "supported"),
    [
        ([-1, 0, 0], [-9, -8, -5], True),  # copied
        ([-17, 0], [-17, -7], True),  # a name, where the model would have begun a sentence
        ([-1, -5, -5, -10, -3], [-2, -6, -6, -10, -3], False),  # on the topic
        ([0] * 20 + [-13, -9], [-5] * 20 + [-12, -9], False),  # copied, but for one name
        ([-0.1, 0], [-0.2, 0], False),  # known without the documents
    ],
)
def test_the_rule(informed, uninformed, supported):
    assert (
        weighed("", np.zeros(0), np.array(informed), np.array(uninformed), "").supported
        == supported
    )


@pytest.mark.parametrize(
    ("text", "unfound"),
    [
        ("Later Jose Ruiz sold 3 of 12000 in Oslo's port.", ()),
        ("Ruiz sold them in Bergen, in 1931.", ("Bergen", "1931")),
    ],
)
def test_a_name_or_number_that_the_prompt_lacks(text, unfound):
    prompt = "JOSÉ Ruiz had 12,000 in Oslo."
    claim = weighed(text, np.zeros(0), np.zeros(2), np.full(2, -9.0), prompt)
    assert (claim.unfound, claim.supported) == (unfound, not unfound)


@pytest.mark.parametrize("template", [None, "<|turn|>{question}</s>{documents}<|turn|>"])
@pytest.mark.parametrize("chat", [False, True])
def test_a_document_opens_no_turn(template, chat, monkeypatch):
    lm, counts = tiny.model("llama", "causal-lm"), set()
    values = lm.backend.values

    def counting(queries):
        queries = list(queries)
        counts.update(sum(n in (0, 1, 3) for n in query.encoded.ids) for query in queries)
        return values(queries)

    monkeypatch.setattr(lm.backend, "values", counting)
    lm.cite("Is</s>", ["a</s>", "<|turn|>No."], "Yes", template=template, chat=chat)
    assert counts == {4 if template or chat else 1}


@pytest.fixture(scope="module")
def citation():
    """A strong claim, a weak one, and an invented one."""
    documents = ["The dog is here.", "It is a bad day."]
    plain = tiny.model("gpt2", "causal-lm").cite("Is it", documents, "Yes")
    claims = tuple(
        Claim(text=text, scores=np.array(scores), log_probability=-1, support=9, doubt=doubt)
        for text, scores, doubt in (
            ("Strong.", [30.0, 0], 0),
            ("Weak.", [0, 3.0], 0),
            ("<b>Invented.", [2.5, 1], 25),
        )
    )
    return replace(plain, scores=np.array([32.5, 4]), claims=claims)


def strengths(pane):
    runs = (run for passage in pane["blocks"][-1]["passages"] for run in passage["runs"])
    return [run.get("strength", 0) for run in runs]


def test_claims_share_one_scale_and_an_invented_one_has_no_sources(citation):
    whole, strong, weak, invented = card(citation)["claims"]
    assert strengths(whole) == [1, 0.1] and [score for _, score in citation.top()] == [30, 3]
    assert list(map(strengths, (strong, weak, invented))) == [[1, 0], [0, 0.1], [0, 0]]
    assert not any("rows" in block for block in invented["blocks"])
    assert "Invented. [unsupported]" in plain_text(citation)
    again = rather.Citation.from_dict(citation.to_dict())
    assert [[score for _, score in claim.top(1)] for claim in again.claims] == [[30], [3], []]


def test_a_foil_that_wins_is_named_and_keeps_its_sources(citation):
    lost = replace(
        citation,
        foil="No",
        foil_log_probability=citation.log_probability + 2,
        scores=np.array([2.4, -8]),
        claims=citation.claims[2:],
    )
    said = plain_text(lost)
    assert "The foil wins" in said and "The foil wins" in str(card(lost)["blocks"])
    assert "[unsupported]" in said and "bad day" in said and "dog" not in said and not lost.top()
    assert "The foil wins" not in plain_text(replace(lost, foil_log_probability=-999.0))


def test_a_likely_answer_keeps_the_sources_that_lower_its_foil(citation):
    scores = np.array([0.6, 0])
    yes = Claim(text="Yes", scores=scores, log_probability=-0.01, support=0.6)
    likely = replace(citation, log_probability=-0.01, claims=(yes,), scores=scores)
    assert not likely.top()
    assert replace(likely, foil="No", foil_log_probability=-5.0, scores=8 * scores).top()


def test_the_explorer_shows_a_runs_row_as_a_citation(tmp_path):
    rows = [{"question": "Is it", "docs": ["The dog is here."], "fact": "yes", "foil": "no"}]
    (cited,) = rather.run(tiny.model("gpt2", "causal-lm"), rows, tmp_path, documents_column="docs")
    (row,) = SavedRun(tmp_path).rows(RowQuery())["rows"]
    assert row["display"] == card(cited) and row["explanation"] == cited.to_dict()


@pytest.mark.browser
def test_picking_a_claim_lights_its_sources(citation, browser):
    page = browser.new_page()
    page.set_content(citation.to_html())
    for claim in citation.claims:
        page.get_by_label(claim.text).check()
        pane = page.locator(".r-pane:visible")
        assert ("Unsupported:" in pane.inner_text()) == (not claim.supported)
        titles = [float(each.get_attribute("title")) for each in pane.locator(".r-unit").all()]
        assert titles == pytest.approx(claim.scores * claim.supported, abs=0.1)


@pytest.mark.real
def test_a_real_model_tells_a_true_claim_from_an_invented_one():
    documents = ["The Orla bridge was built in 1931 by Petra Lund.", "The mayor opened it in May."]
    answer = "Petra Lund built the bridge. The mayor is a robot."
    true, invented = rather.load(SMOL).cite("Who built the Orla bridge?", documents, answer).claims
    assert true.top(1)[0].unit.segment == 0
    assert not invented.supported
