import math
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rather.render import label, number, printable, probability
from rather.render.formatting import ratio
from rather.render.palette import DARK, LIGHT, TERMINAL


def test_printable_spells_out_what_would_act_on_a_terminal():
    assert printable("\x1b[2J\r\x9b\x00\u202e\u2066\ud800\U000e0041") == (
        r"\x1b[2J\r\x9b\x00\u202e\u2066\ud800\U000e0041"
    )
    assert printable("a\r\nb") == "a\nb"


@pytest.mark.parametrize(
    "text",
    [
        "a\n\tb  c",
        "Zürich 🤗 👩‍👩‍👧 ❤️",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "می\u200cخواهم\u200f",
        "你好",
    ],
)
def test_printable_keeps_real_writing(text):
    assert printable(text) == text


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.characters()))
def test_no_control_character_survives(text):
    shown = printable(text)
    assert all(unicodedata.category(c) not in ("Cc", "Cs") or c in "\n\t" for c in shown)
    assert printable(shown) == shown
    assert label(text).strip() and "\n" not in label(text)


def test_labels_show_blanks_and_shortening():
    assert [label(text) for text in ("\n", "  ", " dog", "a b\nc", "", "\xa0")] == [
        *("↵", "␣␣", "␣dog", "a b↵c", "(empty)", r"\xa0")
    ]
    assert label("a" * 50 + "b" * 50, 30) == "a" * 20 + " … " + "b" * 7
    assert set(label("👩‍👩‍👧" * 50, 30).replace("👩‍👩‍👧", "")) == {" ", "…"}


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0, "0%"),
        (3.2e-30, "3.2e-28%"),
        (0.00002, "0.00200%"),
        (0.482, "48.2%"),
        (0.9996, "99.96%"),
        (0.9999999, ">99.99%"),
        (1, "100%"),
    ],
)
def test_probability(value, shown):
    assert probability(value) == shown


def test_numbers_keep_their_digits_at_any_scale():
    assert [number(value) for value in (2.824, -10.156, 0, 0.0123, -3e-7)] == [
        *("+2.824", "-10.156", "0", "+0.0123", "-3.00e-07")
    ]
    assert number(0.0123, scale=5) == "+0.012"
    assert number(27.215, signed=False) == "27.215"


@pytest.mark.parametrize("margin", [0.4, 2.3, -2.824, 10.156, 13.8155, 23.02, 700])
def test_ratio_is_the_exponential_of_the_margin(margin):
    assert float(ratio(margin).replace(",", "")) == pytest.approx(math.exp(abs(margin)), rel=0.05)


def test_ratio_beyond_floats():
    assert ratio(1000) == "2.0e+434"


def linear(colour):
    channels = [value / 255 for value in bytes.fromhex(colour[1:])]
    return [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]


def contrast(*colours):
    low, high = sorted(0.2126 * r + 0.7152 * g + 0.0722 * b for r, g, b in map(linear, colours))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_text_meets_wcag_aa_contrast(theme):
    shades = [theme.shade(tone, step / 10) for tone in theme.fills for step in range(11)]
    assert min(contrast(theme.ink, shade) for shade in [*shades, theme.warning]) >= 4.5
    assert min(contrast(c, theme.paper) for c in [theme.muted, *theme.accents.values()]) >= 4.5


def test_terminal_accents_show_on_black_and_white():
    assert min(contrast(c, b) for c in TERMINAL.values() for b in ("#000000", "#ffffff")) >= 3
