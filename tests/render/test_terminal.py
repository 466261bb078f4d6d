import io
import subprocess
import sys
import typing
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console

from rather import render
from rather.core import registry
from rather.core.errors import RatherError
from rather.core.explanation import Candidate, stack
from rather.render import console
from rather.render.highlight import highlights
from tests.render import samples
from tests.render.samples import GALLERY, HOSTILE, dog


def printed(renderable, **options):
    file = io.StringIO()
    colour = {"force_terminal": True, "color_system": "truecolor", "no_color": False, "width": 100}
    Console(file=file, _environ={}, **{**colour, **options}).print(renderable)
    return file.getvalue()


def coloured_text(result, shades=True):
    return console.coloured(highlights(result).passages[0].runs, shades)


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("dog", "Why “barking” rather than “crying”? “barking” wins: it is 16.8 times as likely"),
        ("dog", "barking 25.0% · crying 1.48% · margin +2.824"),
        ("dog", "Can[-0.474] you[-0.271] stop[+3.332] the[+1.381] dog[+5.400] from[+3.160]"),
        ("dog", "[+] favours barking [-] favours crying"),
        ("dog", "Erasing “dog” makes “crying” win (margin +2.824 → -2.576"),
        ("dog", "The model chose the foil “crying”. Other foils “biting” 6.10%, “eating” 4.30%"),
        ("dog", "model openai-community/gpt2 · revision 0123456789"),
        ("foil-wins", "The foil wins: “crying” is 25,700 times as likely as “chewing the"),
        ("foil-wins", "chewing the furniture 9.7e-04%"),
        ("foil-wins", "fact tokens ␣chewing + ␣the + ␣furniture"),
        ("plain", "Why “barking”? "),
        ("plain", "[+] raises the logit of barking [-] lowers the logit of barking"),
        ("zero", "A tie"),
        ("zero", "Every score is zero"),
        ("pair", "text_pair A["),
        ("pair", "off by +0.004"),
        ("budget", "{. alive al}[-1.000]"),
        ("truncated", "did not read 1,273 characters of the text"),
        ("long", "only the strongest scores"),
        ("matrix", "each of 10,000 foils? 2 foils beat the fact. These are the 10 strongest"),
        ("long-matrix", "only the parts around its strongest units"),
    ],
)
def test_the_view_says(name, expected):
    assert expected in said(GALLERY[name]())


def test_flips_that_erase_nothing():
    assert "No erasure found in 7 passes" in said(samples.flipped("not-found"))
    assert "“crying” wins already" in said(samples.flipped("foil-already-wins"))


def test_unsigned_scores_claim_no_side():
    text = said(samples.unsigned())
    assert "dog[69.652]" in text and "favours" not in text.lower()


def test_long_outcomes_stay_distinct():
    fact, foil = (f"{'word ' * 12}{side} {'word ' * 12}end" for side in ("elle", "il"))
    assert f"Why “{fact}” rather than “{foil}”?" in said(dog(fact=fact, foil=foil))


def test_spacing_is_kept():
    result = samples.explanation("Hello . This  is\n\n  it")
    assert coloured_text(result).plain == "Hello . This  is\n\n  it"
    assert coloured_text(dog(), shades=False).plain.startswith("Can[-0.474] you")


@pytest.mark.parametrize(
    "options", [{"no_color": True}, {"color_system": None}, {"color_system": "standard"}]
)
def test_scores_are_written_where_shades_cannot_show(options):
    assert "[+5.400]" in printed(dog(), **options)
    assert "[+5.400]" not in printed(dog())


def test_shades_follow_the_sign():
    text = coloured_text(samples.explanation("up down", [1, -1]))
    up, down = (text.get_style_at_offset(Console(), at).bgcolor.triplet for at in (0, 3))
    assert up.blue > up.red and down.red > down.blue


def test_a_stack_says_shared_things_once():
    text = said(samples.several())
    assert text.count("Why “barking”") == 3
    assert text.count("openai-community") == text.count("“eating”") == text.count("16.8 times") == 1
    assert "Other foils “eating”" in text


def test_a_stack_keeps_what_differs_with_its_explanation():
    first, second = said(stack([dog(warnings=("Mind!",)), samples.unsigned()])).split("Why ")[1:]
    assert "method erasure" in first and "Mind!" in first
    assert "method gradient-norm" in second and "Mind!" not in second


@pytest.mark.parametrize(
    ("count", "rows"), [(0, []), (1, [0]), (3, [0, 1, 2]), (50, range(49, 39, -1))]
)
def test_a_matrix_shows_all_foils_or_the_strongest(count, rows):
    lines = str(samples.matrix(count)).splitlines()
    assert [line for line in lines if line.endswith("”?")] == [
        f"Why “barking” rather than “foil{row}”?" for row in rows
    ]


def test_warnings_can_be_printed_apart():
    one = replace(samples.flipped(warnings=("Flip!", "Both!")), warnings=("Both!",))
    result = stack([one, dog(warnings=("Both!", "\x1b"))])
    assert render.warnings_of(result) == ["Both!", "Flip!", r"\x1b"]
    assert str(result).count("Warning") == 3
    assert "Warning" not in printed(render.terminal(result, warnings=False))


@pytest.mark.parametrize("result", [samples.hostile(), GALLERY["mixed-stack"]()])
def test_users_strings_stay_text(result):
    plain = printed(result, color_system=None)
    assert not set("\x1b\x9b\x07\u202e🐶") & set(plain)
    assert render.printable(HOSTILE) in plain
    assert "\x1b[31m" not in printed(result)


@pytest.mark.parametrize("name", GALLERY)
@pytest.mark.parametrize("width", [20, 50])
def test_narrow_terminals_lose_nothing(name, width):
    result = GALLERY[name]()
    narrow, wide = (render.plain_text(result, width=each) for each in (width, 100))
    assert max(map(cell_len, narrow.splitlines())) <= width
    assert sorted(filter(str.isalnum, narrow)) == sorted(filter(str.isalnum, wide))


@pytest.mark.parametrize("form", typing.get_args(registry.Form))
def test_a_type_without_a_display(form):
    with pytest.raises(RatherError, match="Candidate has no"):
        registry.draw(Candidate("a", 1), form)


def test_importing_loads_nothing_heavy():
    heavy = "{'torch', 'matplotlib', 'pandas'} & set(sys.modules)"
    code = f"import sys, rather.render.explanations; print(*{heavy})"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
