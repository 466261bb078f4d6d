from contextlib import ExitStack

import pytest

import rather
from rather.features.study import store
from rather.features.study.server import study_app
from rather.hosting import Site
from tests.pages import accessible
from tests.study import scripted

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.browser
MARKUP = "<img src=x onerror=f()>"


@pytest.fixture
def visit(browser):
    """Serves a folder and opens its first link. The page must raise nothing, and stay at home."""
    page, errors, requests = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    with ExitStack() as stack:

        def open_link(folder):
            app = study_app(store.Store(folder))
            address = stack.enter_context(Site(port=0, secret_links=True).running(app))
            stack.callback(page.close)
            page.goto(rather.study.links(folder, address)[0])
            return page

        yield open_link
    assert not errors
    assert all(url.startswith("http://127.0.0.1:") for url in requests)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, choice):
    page.locator("#choice label").nth(choice).click()
    if page.locator("#useful").is_visible():
        expect(page.locator("#send")).to_be_disabled()
        page.locator("#useful").get_by_label("Yes").check()


def test_a_whole_study_with_a_break(visit, resized, tmp_path):
    store.create(tmp_path, study := resized(10, trials=10))
    page = visit(tmp_path)
    press(page, "Begin")
    for n, trial in enumerate(study.schedules[0]):
        if n == 4:
            page.reload()
            expect(page.locator("#length")).to_have_text("4 of 10 questions answered")
            press(page, "Carry on")
        expect(page.locator("#count")).to_have_text(f"Question {n + 1} of 10")
        explanation, words, choice = study.explanation(trial), study.words(trial), n % 2
        expect(page.locator(".r-text")).to_have_text(
            study.items[trial.item].context.segments[0].text
        )
        expect(page.locator("#choice bdi")).to_have_text(list(words))
        expect(page.locator("#feedback")).to_be_empty()
        if n < 3:
            accessible(page)
        if explanation:
            tones = ["r-unit r-foil" if s < 0 else "r-unit r-fact" for s in explanation.scores]
            drawn = page.locator(".r-unit").evaluate_all("all => all.map(unit => unit.className)")
            visible = abs(explanation.scores) > 0.01 * abs(explanation.scores).max()
            assert all(a == b for a, b, seen in zip(drawn, tones, visible, strict=True) if seen)
            against = words[explanation.settings.contrastive]
            expect(page.locator("#legend bdi")).to_have_text([f"“{words[0]}”", f"“{against}”"])
        else:
            expect(page.locator(".r-unit")).to_have_count(0)

        if n < 5:
            choose(page, choice)
            page.locator("#send").dblclick(delay=30)
        else:
            for key in (str(choice + 1), "n", "Enter"):
                page.keyboard.press(key)
        verdict = "Correct" if choice == study.answer(trial) else "Not this time"
        preferred = study.items[trial.item].preferred
        expect(page.locator("#feedback")).to_contain_text(
            f"{verdict}. The model prefers “{preferred}”"
        )
        if n < 5:
            press(page, "Next")
        else:
            page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Thank you")).to_be_visible()

    responses = rather.study.results(tmp_path).responses
    assert [r.choice for r in responses] == [
        (r.first, r.second)[n % 2] for n, r in enumerate(responses)
    ]
    assert [r.useful for r in responses] == [
        n < 5 if trial.condition else None for n, trial in enumerate(study.schedules[0])
    ]


def test_markup_stays_text_and_hidden_signs_have_one_colour(visit, tmp_path):
    labels = [MARKUP, "</bdi><b>" + "long" * 12]
    model = rather.wrap(
        lambda batch: [[0.9, 0.1] if "up" in text else [0.2, 0.8] for text in batch], labels=labels
    )
    rows = [
        {"text": f"{n} {word} {MARKUP} &amp; \u202e", "fact": labels[0], "foil": labels[1]}
        for n in range(3)
        for word in ("up", "down")
    ]
    study = rather.study.create(model, rows, tmp_path, trials=3, display="magnitude")
    assert MARKUP not in study.to_html()
    page = visit(tmp_path)
    page.set_viewport_size({"width": 320, "height": 700})
    press(page, "Begin")
    for n, trial in enumerate(study.schedules[0]):
        expect(page.locator("#count")).to_contain_text(f"Question {n + 1}")
        expect(page.locator(".r-text")).to_contain_text(f"{MARKUP} &amp; \\u202e")
        expect(page.locator("#choice bdi")).to_have_text(list(study.words(trial)))
        choose(page, 0)
        press(page, "Answer")
        expect(page.locator("#feedback")).to_contain_text(study.items[trial.item].preferred)
        expect(page.locator("img, bdi b, .r-fact, .r-foil")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        page.locator("#send").click()


def test_a_lost_reply_a_second_window_and_a_wrong_link(visit, folder, study):
    page = visit(folder)
    press(page, "Begin")

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/api/response", lose_the_reply, times=1)
    choose(page, 1)
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator("#feedback")).to_be_empty()
    press(page, "Send again")
    press(page, "Next")

    expect(page.locator("#count")).to_contain_text("Question 2")
    opened = store.Store(folder)
    opened.record(*scripted.answers(study, lambda *_: 0)[1][:5])
    choose(page, 1)
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("another window")
    expect(page.locator("#count")).to_contain_text("Question 3")
    assert [each.choice for each in opened.answers()] == [1, 0]

    page.goto(page.url[:-1])
    expect(page.get_by_role("alert")).to_contain_text("not valid")
