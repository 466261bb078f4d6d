import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rather.render.highlight import highlights, strongest
from tests.render.samples import GALLERY, NUN, dog, explanation, truncated, unsigned


def scored(result):
    return [run for passage in highlights(result).passages for run in passage.runs if run.score]


def test_each_score_sits_on_its_word_with_its_side():
    runs = scored(dog())
    assert [(run.text, run.score, run.tone) for run in runs[1:3]] == [
        ("you", "-0.271", "foil"),
        ("stop", "+3.332", "fact"),
    ]
    assert [run.strength for run in runs] == pytest.approx(abs(dog().scores) / 5.4)
    assert {run.tone for run in scored(unsigned())} == {"neutral"}


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab 你🤗\n\t.", min_size=1), st.data())
def test_any_spans_keep_the_text_and_the_smallest_are_coloured(text, data):
    ends = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    spans = [(a, b) for a, b in data.draw(st.lists(ends, max_size=8)) if text[a:b].strip()]
    result = explanation(text, range(1, len(spans) + 1), [(0, *span) for span in spans])

    kept = {}
    for index, (start, end) in sorted(enumerate(spans), key=lambda each: each[1][1] - each[1][0]):
        if all(end <= a or start >= b for a, b in kept):
            kept[start, end] = index + 1
    assert "".join(run.text for run in highlights(result).passages[0].runs) == text
    assert [(run.text, float(run.score)) for run in scored(result)] == [
        (text[a:b], score) for (a, b), score in sorted(kept.items())
    ]


def test_ngrams_are_listed_but_neither_coloured_nor_set_the_scale():
    result = explanation("not very good", [1, 2, -1, 9, 0], options={"ngrams": 2})
    assert [(run.text, run.strength) for run in scored(result)] == [
        *(("not", 0.5), ("very", 1), ("good", 0.5))
    ]
    assert [entry.text for entry in strongest(result, "fact", 5)] == ["not very", "very", "not"]
    assert [entry.text for entry in strongest(result, "foil", 5)] == ["good"]


def test_blank_units_are_visible_and_still_break_the_line():
    runs = highlights(GALLERY["blanks"]()).passages[0].runs
    assert "".join(run.text for run in runs) == "Q:␣ a↵↵\n\nA:"


def test_lists_tell_twins_apart_and_shorten_visibly():
    twins = strongest(explanation("a b a", [1, 0, 2]), "fact", 5)
    assert [entry.hint for entry in twins] == ["2 of 2", "1 of 2"]
    assert strongest(explanation(NUN), "foil", 1)[0].hint == "text"
    longest = strongest(GALLERY["budget"](), "fact", 1)[0]
    assert "…" in longest.text and len(longest.text) <= 44 and longest.hint == "170 characters"


def test_a_long_cut_is_counted():
    result = truncated()
    head, gap, tail = highlights(result).passages[0].runs[-3:]
    assert head.cut and tail.cut and gap.gap
    assert f"{len(result.cut[0].text) - len(head.text) - len(tail.text):,} more" in gap.text
