import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex

from rather.core.errors import RatherError
from rather.core.explanation import stack
from rather.core.result import save_figure
from rather.render import sheet
from rather.render.palette import LIGHT
from tests.render import samples
from tests.render.samples import GALLERY, dog, explanation

# A missing glyph is only a warning to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def boxes(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    return [(each, each.get_window_extent(renderer)) for each in figure.artists]


def words(figure):
    return [each.get_text() for each in figure.artists if hasattr(each, "get_text")]


@pytest.mark.parametrize("name", [name for name in GALLERY if name != "long-matrix"])
def test_everything_lies_within_the_figure(name):
    figure = GALLERY[name]().plot()
    assert all(
        figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        for _, box in boxes(figure)
    )


def test_an_unbroken_text_wraps():
    figure = explanation("x" * 500).plot()
    assert max(box.x1 for _, box in boxes(figure)) < figure.bbox.x1


def test_each_colour_lies_behind_its_word():
    drawn = boxes(explanation("up down", [2, -1]).plot())
    for word, tone, strength in (("up", "fact", 1), ("down", "foil", 0.5)):
        box = next(box for each, box in drawn if getattr(each, "get_text", str)() == word)
        behind = [
            to_hex(each.get_facecolor())
            for each, other in drawn
            if hasattr(each, "get_facecolor") and other.contains(*(box.min + box.max) / 2)
        ]
        assert behind == [LIGHT.shade(tone, strength)]


def test_hebrew_runs_from_the_right():
    shown = words(explanation("אחת New York שתיים", [0] * 4).plot())
    start = shown.index("שתיים")
    assert shown[start : start + 4] == ["שתיים", "New", "York", "אחת"]


def test_hebrew_words_keep_their_scores_in_a_list():
    shown = words(stack([explanation("אחת שתיים", [2, 1]), dog()]).plot())
    start = shown.index(":") + 1
    assert shown[start : start + 4] == ["אחת", "\xa0+2.000", "שתיים", "\xa0+1.000"]


def test_missing_glyphs_are_named(monkeypatch):
    monkeypatch.setattr(sheet, "_installed", list)
    shown = words(explanation("🤗 好").plot())
    assert {"[hugging face]", "[U+597D]", "installed"} <= set(shown)


@pytest.mark.slow
def test_files_keep_text_as_text_and_settings_as_they_were(tmp_path):
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": True}):
        before = dict(matplotlib.rcParams)
        for suffix in ("png", "PDF", "svg"):
            samples.hostile().save(tmp_path / f"figure.{suffix}")
        assert dict(matplotlib.rcParams) == before
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "figure.PDF").read_bytes().startswith(b"%PDF")
    svg = ElementTree.parse(tmp_path / "figure.svg")
    assert not svg.findall(".//{*}script")
    assert r"$\frac$" in [each.text for each in svg.findall(".//{*}text")]


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(RatherError, match="png, svg, pdf"):
        save_figure(dog().plot(), tmp_path / "figure.gif")
    for text in ("a" * 30_001, "a" + "\n" * 2000):
        with pytest.raises(RatherError, match="HTML instead"):
            explanation(text).plot()
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(RatherError, match=r"\[plot\]"):
        dog().plot()
