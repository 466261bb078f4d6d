"""Finds the English words that say a person's gender: pronouns, nouns, titles and first names."""

import functools
import itertools
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import regex

from rather.features.compare import grammar
from rather.features.compare.grammar import (
    DETERMINERS,
    FUNCTION_WORDS,
    Replacement,
    Word,
    cased_like,
    vocabulary,
    words_of,
)

_PRONOUNS = "he she, him her, his hers, himself herself"
# These may be capitalised as they stand in for a name, or before one.
_ADDRESSES = """
mr ms, mr mrs, mr miss, sir madam, sir ma'am, father mother, dad mom, dad mum, daddy mommy,
papa mama, uncle aunt, grandfather grandmother, grandpa grandma, brother sister,
gentlemen ladies"""
_NOUNS = """
man woman, men women, boy girl, boys girls, male female, males females, gentleman lady,
fathers mothers, dads moms, son daughter, sons daughters, brothers sisters, husband wife,
husbands wives, uncles aunts, nephew niece, nephews nieces, king queen, kings queens,
prince princess, princes princesses, emperor empress, grandson granddaughter,
grandsons granddaughters, grandfathers grandmothers, boyfriend girlfriend,
boyfriends girlfriends, fiancé fiancée, actor actress, actors actresses, waiter waitress,
waiters waitresses, chairman chairwoman, businessman businesswoman, businessmen businesswomen,
spokesman spokeswoman, policeman policewoman, policemen policewomen, salesman saleswoman,
congressman congresswoman, widower widow, stepfather stepmother, stepson stepdaughter,
schoolboy schoolgirl, fatherhood motherhood, boyhood girlhood, paternal maternal,
paternity maternity"""
# Phrases about no one in particular, and the second half of "Ritz-Carlton".
_SET_PHRASES = regex.compile(
    r"\b(?:(s?he|hi[ms]|hers?|himself|herself)(?: or |/)(?1)"
    r"|s/he|\(s\)he|man[- ]made|man[- ]hours?|mother (?:tongue|nature)|(?:king|queen)[- ]sized?"
    r"|oh,? (?:man|boy)|sister (?:company|city|ship)|(?-i:(?<=\p{Lu}\w*-)\p{Lu}\p{Ll}+))\b",
    regex.IGNORECASE,
)
# After these, a name that stands alone is a surname.
_TITLES = vocabulary("""
mr mrs ms miss dr doctor prof professor president senator sen governor gov judge justice
general gen captain officer rev coach lord""")
_PLACE_OPENS = vocabulary(
    "st saint san santa sao fort lake mount mt port cape los las new hurricane"
)
_PLACE_ENDS = vocabulary("""
university college school academy institute hospital clinic center centre foundation library
museum hall church cathedral street avenue road square park bridge station airport county city
state island islands river lake bay beach valley falls springs award prize medal cup act day
company inc corp ltd bank group hotel theatre theater tech""")
_VERB = regex.compile(
    r"['’]s\b| (?:and|is|was|has|had|did|can|will|would|said|told|made|took|got|gave|went|came|saw"
    r"|met|paid|left|won|lost|wrote|ran|\w+ed|\w{3,}s)\b"
)


class _Twin(NamedTuple):
    word: str
    side: int
    # "?" for a name that is also a word, and "!" for one that is also a surname, place or month.
    doubt: str = ""


def _twins(pairs: str) -> dict[str, _Twin]:
    """Of a word's several twins, the first counts."""
    twins: dict[str, _Twin] = {}
    for male, female in map(str.split, pairs.split(",")):
        twins.setdefault(male, _Twin(female, 0))
        twins.setdefault(female, _Twin(male, 1))
    return twins


_PRONOUN, _ADDRESS, _NOUN = map(_twins, (_PRONOUNS, _ADDRESSES, _NOUNS))


@functools.cache
def _first_names() -> dict[str, _Twin | None]:
    """Each with a name of the other gender that is about as common, or None if it is left alone."""
    text = resources.files(__package__).joinpath("first_names.txt").read_text("utf-8")
    male, female, others = (part.split() for part in regex.split(r"\n\s*\n", text)[1:])
    names: dict[str, _Twin | None] = dict.fromkeys(map(str.lower, others))
    for side, (old, new) in enumerate([(male, female), (female, male)]):
        # Plain names pair off by rank. A doubtful one borrows the twin of the next.
        plain, rank = [name for name in new if name.isalpha()], 0
        for name in old:
            bare = name.rstrip("?!")
            names[bare.lower()] = _Twin(plain[rank % len(plain)], side, name[len(bare) :])
            rank += name == bare
    return names


def gendered(texts: list[str]) -> list[list[Replacement]]:
    """For each text of one input, what makes it about the other gender."""
    chains = list(map(words_of, texts))
    surnames = {word.key for word in itertools.chain(*chains) if _is_surname(word)}
    return [
        list(_replacements(text, words, surnames))
        for text, words in zip(texts, chains, strict=True)
    ]


def _replacements(text: str, words: list[Word], surnames: set[str]) -> Iterator[Replacement]:
    kept = {n for phrase in _SET_PHRASES.finditer(text) for n in range(*phrase.span())}
    # In a headline, or a text in one case, capitals do not mark names.
    headline = sum(word.capitalised for word in words) > 3 and not any(
        word.text.islower() and word.key not in FUNCTION_WORDS for word in words
    )
    caseless, she_acts = text.islower() or text.isupper(), False
    sides = {_PRONOUN[word.key].side for word in words if word.key in _PRONOUN}
    for word in words:
        she_acts &= not word.opens_sentence and word.key not in ("he", "i", "we", "they", "you")
        if word.start in kept:
            continue
        if word.key in _PRONOUN:
            twin: _Twin | None = _pronoun(word, she_acts)
        elif word.key in _ADDRESS or word.key in _NOUN:
            twin = _noun(word, surnames, headline or caseless)
        else:
            twin = _first_name(word, surnames, caseless, sides)
        if twin:
            she_acts |= twin.side == 1 and word.key != "her"
            yield _replacement(word, twin)


def _replacement(word: Word, twin: _Twin) -> Replacement:
    old, end = word.text, word.start + len(word.text)
    new = twin.word.lower() if old.islower() else cased_like(old, twin.word)
    # "James' book" is "Mary's book", and "gentlemen's" is "ladies'".
    if old.endswith("s") and not new.endswith("s") and regex.match(r"['’] \w", word.rest):
        new, end = f"{new}{word.rest[0]}s", end + 1
    elif word.key == "gentlemen" and regex.match(r"['’]s\b", word.rest):
        new, end = new + word.rest[0], end + 2
    elif word.key == "miss" and twin.word == "mr":
        new += "."
    return Replacement(word.start, end, new, twin.side, word.key in _PRONOUN)


def _pronoun(word: Word, she_acts: bool) -> _Twin:
    if word.key == "her" and not grammar.her_is_object(word, she_acts):
        return _Twin("his", 1)
    if word.key == "his" and not grammar.his_stands_alone(word):
        return _Twin("her", 0)
    return _PRONOUN[word.key]


def _proper(word: Word) -> bool:
    return word.capitalised and word.key not in FUNCTION_WORDS


def _is_surname(word: Word) -> bool:
    """Whether it ends a name that a first name or a title begins."""
    before = word.before
    if not (_proper(word) and _proper(before)) or _proper(word.after) or _is_second_name(word):
        return False
    named = before.key in _first_names() and not (before.key in _NOUN or _opens_as_verb(before))
    return named or before.key in _TITLES or len(before.text) == 1


def _is_second_name(word: Word) -> bool:
    """As in "Mary Ann" and "Miss Mary". Women's first names are seldom surnames."""
    name, before = _first_names().get(word.key), word.before.key
    first = _first_names().get(before) or _ADDRESS.get(before)
    return bool(name and first and name.side == first.side == 1 and not name.doubt)


def _opens_as_verb(word: Word) -> bool:
    return word.opens_sentence and word.key in ("will", "may", "hope")


def _names_a_place(word: Word) -> bool:
    later = itertools.takewhile(_proper, word.following())
    if owned := regex.match(r"['’]s? (\p{Lu}\w+)", word.rest):
        return owned[1].lower() in _PLACE_ENDS
    opened = word.before.capitalised and word.before.key in _PLACE_OPENS
    return opened or any(part.key in _PLACE_ENDS for part in later)


def _noun(word: Word, surnames: set[str], caseless: bool) -> _Twin | None:
    twin, before, after = _ADDRESS.get(word.key) or _NOUN[word.key], word.before, word.after
    if word.key == "miss":
        if word.text.istitle() and _proper(after) and not (caseless and _proper(before)):
            return twin
        # Spoken to: "Thank you, miss."
        spoken = not (before.text or after.text) and word.rest[:1] != "-"
        return (
            _Twin("sir", 1)
            if spoken and (not word.opens_sentence or word.rest[:1] == ",")
            else None
        )
    if word.key in ("mr", "ms"):
        # "5 ms" and "an MS in physics" are no titles.
        titled = after.text and after.key not in FUNCTION_WORDS and not before.key.isdigit()
        return (
            twin
            if word.text.istitle()
            or (caseless and titled and (word.key == "mr" or word.rest[:1] == "."))
            else None
        )
    if caseless:
        name = _first_names().get(before.key)
        return None if name and not name.doubt and word.key in ("king", "prince") else twin
    if not word.text.istitle():
        return twin
    if word.key in surnames or _names_a_place(word):
        return None
    if word.key in _ADDRESS:
        return None if _proper(before) and not before.opens_sentence else twin
    if _proper(before) or regex.match(r"['’]s \p{Lu}", word.rest):
        return None
    if _proper(after):
        return twin if _first_names().get(after.key) or word.key.startswith("chair") else None
    # A lone "King" or "Queens" is a name, where "the King" and "Men lie" are not.
    royal = word.key in ("king", "queen", "prince", "kings", "queens")
    return twin if before.key in DETERMINERS or (word.opens_sentence and not royal) else None


def _first_name(word: Word, surnames: set[str], caseless: bool, sides: set[int]) -> _Twin | None:
    """`sides` are those of the text's pronouns."""
    twin, before, after = _first_names().get(word.key), word.before, word.after
    if twin is None or word.rest[:2] in ("'t", "’t") or before.key in ("the", "a", "an"):
        return None
    if caseless:
        # Without capitals, short names pass for abbreviations and words of other languages.
        alone = before.key not in _TITLES | _PLACE_OPENS and not _first_names().get(before.key)
        return twin if alone and not twin.doubt and len(word.text) > 3 else None
    if not word.text.istitle() or _names_a_place(word):
        return None
    if _proper(after):
        person = _first_names().get(after.key) or after.key in _TITLES or after.key in _ADDRESS
        return None if person and _opens_as_verb(word) else twin
    if word.key in surnames:
        return None
    if _proper(before) and (before.key in _ADDRESS | _NOUN or _is_second_name(word)):
        return twin
    if _proper(before) and not before.opens_sentence:
        return None
    acts = _VERB.match(word.rest) and before.key not in grammar.PREPOSITIONS
    if twin.doubt == "!":
        return twin if acts and twin.side in sides else None
    return None if twin.doubt and word.opens_sentence and not acts else twin
