import re

import pytest
from markupsafe import Markup

from rather import render
from rather.render.document import Document, Interactive
from rather.render.pages import page, stylesheet
from tests.pages import accessible
from tests.render import samples
from tests.render.samples import GALLERY, HOSTILE


@pytest.mark.parametrize("name", GALLERY)
def test_pages_are_inert(name):
    result = GALLERY[name]()
    for markup in (result.to_html(), result._repr_html_()):
        assert not re.search(r"<script|<link|<img|url\(|https?:|[\x1b\x9b\x07\u202e]", markup)
        assert "Why " in markup


def test_styles_are_scoped():
    rules = re.findall(r"([^{}]+)\{", stylesheet())
    selectors = [each.strip() for rule in rules for each in rule.split(",")]
    assert len(selectors) > 20
    assert all(each.startswith((".rather", "@media")) for each in selectors)


def test_coloured_html_escapes():
    markup = samples.explanation("<b> x", [1, -2], [(0, 0, 3), (0, 4, 5)]).to_html()
    assert re.findall(r'r-unit r-(fact|foil)".*?title="(.*?)".*?>(.*?)<', markup) == [
        ("fact", "+1.000", "&lt;b&gt;"),
        ("foil", "-2.000", "x"),
    ]


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 320, "height": 600})


def visit(tab, markup):
    # A page's policy outlives set_content, so start afresh.
    tab.goto("about:blank")
    tab.set_content(markup)


@pytest.mark.browser
@pytest.mark.parametrize("name", GALLERY)
def test_pages_fit_a_phone_and_are_accessible(tab, name):
    visit(tab, GALLERY[name]().to_html())
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320
    accessible(tab)


@pytest.mark.browser
def test_a_browser_shows_the_exact_text(tab):
    visit(tab, samples.explanation(samples.SCRIPTS).to_html())
    assert tab.locator(".r-text").all_inner_texts() == [text for _, text in samples.SCRIPTS]
    assert tab.locator(".r-segment").all_inner_texts() == [name for name, _ in samples.SCRIPTS]
    visit(tab, samples.hostile()._repr_html_())
    assert tab.inner_text(".r-text") == render.printable(HOSTILE)
    assert tab.locator("script").count() == 0


@pytest.mark.browser
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_browser_colours_by_sign(tab, scheme):
    tab.emulate_media(color_scheme=scheme)
    visit(tab, samples.explanation("up down", [2, -1]).to_html())
    colours = tab.locator("body, .r-unit").evaluate_all(
        "all => all.map(each => getComputedStyle(each).backgroundColor)"
    )
    paper, up, down = ([float(n) for n in re.findall(r"[\d.]+", each)] for each in colours)
    assert (paper[0] > 128) == (scheme == "light")
    assert up[2] > up[0] and down[0] > down[2] and down[3] == 0.5


@pytest.mark.browser
def test_the_policy_allows_only_the_pages_own_script(tab):
    script = """document.title += ' own';
        addEventListener('securitypolicyviolation', e => { window.refused = e.violatedDirective });
        fetch('data:,').catch(() => {});"""
    stray = Interactive(lambda: Markup("<script>document.title += ' stray'</script>"))
    visit(tab, page(Document("t", [stray], script)))
    for _ in range(50):
        if tab.evaluate("window.refused") == "connect-src":
            break
        tab.wait_for_timeout(100)
    assert (tab.title(), tab.evaluate("window.refused")) == ("t own", "connect-src")
