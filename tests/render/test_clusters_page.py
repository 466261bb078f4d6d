import pytest

import rather
from tests.analysis import planted_groups as planted
from tests.pages import accessible

pytestmark = pytest.mark.browser
HOSTILE = '</script><img src=x onerror="document.title=1">'


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the report in `tmp_path`, and afterwards checks that it fetched and raised nothing."""
    address, events = (tmp_path / "report.html").as_uri(), []

    def opened(**options):
        page = browser.new_page(**options)
        page.on("request", lambda request: request.url == address or events.append(request))
        page.on("pageerror", lambda error: events.append(error))
        page.goto(address)
        return page

    yield opened
    assert not events


def test_search_the_map_and_the_facts(visit, tmp_path):
    options = {"fact": ["she", "left"], "foils": planted.FOILS, "clusters": 3, "contexts": 6}
    report = rather.cluster(planted.language_model(), planted.lines(), tmp_path, **options)
    page = visit()
    page.get_by_role("button", name="left", exact=True).click()
    section, target = page.locator(".r-target:visible"), report["left"]
    assert "“left”" in section.locator(".r-question").inner_text()

    search, found = section.get_by_role("searchbox"), section.get_by_role("status")
    search.fill("zebra")
    assert found.inner_text() == "No foil matches."
    search.fill("BARK")
    found.get_by_role("button", name="barking").click()
    assert found.locator("div:has-text('Nearest') button").all_inner_texts() == target.nearest(
        "barking"
    )
    group = found.locator("div:has-text('tight group') button")
    assert tuple(group.all_inner_texts()) == target.group_of("barking").foils
    found.get_by_role("button", name="crying").first.click()
    page.go_back()
    page.wait_for_function("() => history.state.row >= 0")
    assert search.input_value() == "barking"
    search.fill("Barking")
    assert "“barking” is in" in found.inner_text()
    found.get_by_role("button", name="cluster").click()
    opened = section.locator("details[open]")
    assert "barking" in opened.locator("summary").inner_text()
    assert opened.locator(".r-unit").first.is_visible()
    accessible(page)

    # Zooming centres the map on the chosen foil, so a click in the middle finds it again.
    canvas = section.locator("canvas")
    before = canvas.screenshot()
    for _ in range(6):
        section.get_by_label("Zoom in").click()
    assert canvas.screenshot() != before
    search.fill("")
    canvas.click()
    assert search.input_value() == "barking"


def test_markup_stays_text_and_the_page_reads_without_its_script(visit, tmp_path):
    model = planted.classifier([HOSTILE, "sport", "food"])
    rather.cluster(model, planted.texts(4, f" {HOSTILE}"), tmp_path, fact="other")
    page = visit(viewport={"width": 360, "height": 700})
    page.get_by_role("searchbox").fill(f"{HOSTILE} 0")
    page.get_by_role("button", name="cluster").click()
    assert HOSTILE in page.get_by_role("status").inner_text()
    assert HOSTILE in page.locator("details[open] .r-text").first.inner_text()
    assert page.locator("img").count() == 0 and page.title() != "1"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    plain = visit(java_script_enabled=False)
    assert plain.locator("summary:visible").count() == 3
    assert not plain.locator("canvas").is_visible()
