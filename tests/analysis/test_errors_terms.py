import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rather.core.explanation import Explanation, ModelInfo
from rather.core.settings import Settings
from rather.core.tally import wilson
from rather.core.units import Segment, Unit, split, with_ngrams
from rather.features.errors.terms import TermCounts, sightings


def explained(text, scores, ngrams=1):
    segments = (Segment("text", text),)
    words = [Unit.of(segments, 0, *span) for span in split(text, "word")]
    return Explanation(
        fact="a",
        foil="b",
        margin=1,
        fact_probability=0.7,
        foil_probability=0.3,
        segments=segments,
        units=tuple(with_ngrams(words, segments, ngrams)),
        scores=np.array(scores, float),
        model=ModelInfo("model", "classifier"),
        settings=Settings(ngrams=ngrams),
    )


def drivers(*arguments):
    return {each.key.text for each in sightings(explained(*arguments)) if each.drives}


def test_drivers_are_the_few_strong_words_for_the_fact():
    assert drivers("A b c d e", [4, 3, 2, 1.5, -9]) == {"a", "b", "c"}
    assert drivers("a b c", [4, 0.9, 0]) == {"a"}
    assert drivers("a b", [1e-12, -1]) == set()


def test_a_bigram_must_add_to_its_words():
    assert drivers("a b c", [0, 4, 0, 4.1, 6], 2) == {"b", "b c"}


def test_chance_is_that_of_a_random_draw():
    words = ["a", "b", "a", "c", "d", "e"]
    draws = list(itertools.combinations(words, 2))
    for each in sightings(explained(" ".join(words), [0, 1, 0, 1, 0, 0])):
        assert each.chance == pytest.approx(np.mean([each.key.text in draw for draw in draws]))


def test_repeats_of_a_text_are_one_piece_of_evidence():
    tally = TermCounts()
    for text in ["bank one", "Bank  one", "bank two"] * 10:
        tally.add(explained(text, [1, 0]))
    assert (tally.texts, tally.terms()) == (2, [])


def test_the_mean_score_covers_texts_that_a_term_does_not_drive():
    tally, scores = TermCounts(), [3, 1, 2, -4, 0]
    for n, score in enumerate(scores):
        tally.add(explained(f"bank w{n}", [score, 0]))
    (term,) = tally.terms()
    assert (term.drives, term.appears) == (3, 5)
    assert term.score_interval == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())


def test_random_scores_rarely_give_a_finding():
    shuffler, listed, found = random.Random(0), 0, 0
    for _ in range(100):
        tally = TermCounts()
        for _ in range(20):
            words = shuffler.choices("abcdefghijkl", [1 / n for n in range(1, 13)], k=8)
            tally.add(explained(" ".join(words), [shuffler.gauss() for _ in words]))
        listed += bool(tally.terms())
        found += any(term.beyond_chance for term in tally.terms())
    assert listed == 100
    assert found <= 5


@given(st.integers(0, 500), st.integers(0, 500))
def test_wilson_is_scipys(hits, misses):
    count = max(1, hits + misses)
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(hits, count) == pytest.approx(tuple(expected), abs=1e-9)
