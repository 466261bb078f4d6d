import pytest

from rather.core.units import delete, occurrences, split


@pytest.mark.parametrize(
    ("unit", "text", "expected"),
    [
        (
            "word",
            "It's well-known: 1,000.5 cafe\u0301s...",
            ["It's", "well-known", ":", "1,000.5", "cafe\u0301s", "..."],
        ),
        ("word", "a👨‍👩‍👧b", ["a", "👨‍👩‍👧", "b"]),
        ("word", "私はコーヒーが好き", ["私", "は", "コーヒー", "が", "好", "き"]),
        ("word", "नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        (
            "sentence",
            'Dr. J. Lee paid 3.5. "Why?" no\nNext',
            ["Dr. J. Lee paid 3.5.", '"Why?"', "no", "Next"],
        ),
        ("sentence", "你好。再见！", ["你好。", "再见！"]),
        ("line", " a b \r\n\nc", ["a b", "c"]),
        ("message", " a\nb\n", ["a\nb"]),
    ],
)
def test_split(unit, text, expected):
    assert [text[start:end] for start, end in split(text, unit)] == expected


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("a [b] c", "a c"),
        ("[a] b", "b"),
        ("a [b]", "a"),
        ("a [b].", "a."),
        ("a[,] b", "a b"),
        ("[a] [b] c", "c"),
        ("a [b] [c]", "a"),
        ("a\n[b]\nc", "a\nc"),
        ("a\n[b] c", "a\nc"),
        ("a [b]\n", "a\n"),
        ("a [whim]pering", "a pering"),
        ("x  y [b] c", "x  y c"),
        ("a[\n]b", "ab"),
    ],
)
def test_delete_leaves_natural_spacing(marked, expected):
    text, spans = "", []
    for character in marked:
        if character == "[":
            start = len(text)
        elif character == "]":
            spans.append((start, len(text)))
        else:
            text += character
    assert delete(text, spans) == expected


def test_a_phrase_is_found_as_whole_words():
    assert occurrences("he", "the he, he") == [(4, 6), (8, 10)]
    assert occurrences("猫", "我的猫好") == [(2, 3)]
