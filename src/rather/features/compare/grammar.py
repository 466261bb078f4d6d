"""A text as a chain of words, and whether "her" and "his" in it stand before a noun of theirs."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

_WORD = regex.compile(r"(?i:ma['’]am\b)|(?:[OD]['’](?=\p{Lu}))?\w+")
_OPENS = regex.compile(r"[.!?:\n\"“(]|\s['‘]")
_REACH = 4
# A full stop after these ends nothing.
_SHORT = frozenset(("mr", "mrs", "ms", "dr", "prof", "st", "mt", "rev", "sen", "gov", "gen"))


class Replacement(NamedTuple):
    """`side` is 0 where the old words are the first group's, and 1 where they are the second's."""

    start: int
    end: int
    new: str
    side: int
    pronoun: bool = False


@dataclass
class Word:
    """The default is no word at all, which is what stands beyond punctuation."""

    text: str = ""
    start: int = 0
    # The next few characters.
    rest: str = ""
    opens_sentence: bool = False
    _before: "Word | None" = field(default=None, repr=False)
    _after: "Word | None" = field(default=None, repr=False)

    @property
    def key(self) -> str:
        return self.text.lower().replace("’", "'")

    @property
    def capitalised(self) -> bool:
        return self.text[:1].isupper()

    @property
    def before(self) -> "Word":
        return self._before or Word()

    @property
    def after(self) -> "Word":
        return self._after or Word()

    def following(self) -> Iterator["Word"]:
        """The next few words, up to any punctuation."""
        word = self
        for _ in range(_REACH):
            if not (word := word.after).text:
                return
            yield word


def words_of(text: str) -> list[Word]:
    words: list[Word] = []
    end = 0
    for match in _WORD.finditer(text):
        gap, end = text[end : match.start()], match.end()
        word = Word(match[0], match.start(), text[end : end + 40])
        last = words[-1] if words else Word()
        if last.key in _SHORT or (len(last.text) == 1 and last.capitalised and last.text != "I"):
            gap = gap.removeprefix(".")
        word.opens_sentence = not words or bool(_OPENS.search(gap))
        if words and gap.isspace() and not ("\n" in gap and word.capitalised):
            word._before, last._after = last, word
        words.append(word)
    return words


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def cased_like(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new


PREPOSITIONS = vocabulary("""
to of in on at by for with without from into onto about as over under through after before
during since until against around across up down out off away upon behind like among between
toward towards along beside near despite via within throughout beyond""")
DETERMINERS = vocabulary("""
a an the this that these those some any no another each all both my your his her its our their""")
FUNCTION_WORDS = (
    PREPOSITIONS
    | DETERMINERS
    | vocabulary("""
i you he she it we they them me us him anything something nothing everything myself yourself
himself herself ourselves themselves and or but nor so because if when while whether though
although unless than how why what where who which is was are were be has had have do does did
would could should must not again too here there today yesterday tomorrow tonight anymore
enough instead twice anyway alone aside either sat stood came went""")
)
# These end a phrase as adverbs, and otherwise lead up to a noun: "her now famous book".
_ADVERBS = vocabulary("""
now then well once much more less most first last later soon often yet still ever never always
upstairs downstairs inside outside abroad forward together right late early best""")
_NOUNS_IN_LY = vocabulary(
    "family reply ally belly assembly supply rally folly butterfly lily jelly"
)
_TIMES = vocabulary("""
time day night morning evening week weekend month year spring summer autumn winter monday
tuesday wednesday thursday friday saturday sunday""")
_PEOPLE = vocabulary("""
own mother father mom mum dad parents son sons daughter daughters child children kids baby
husband wife partner boyfriend girlfriend brother brothers sister sisters aunt uncle cousin
grandmother grandfather family friend friends boss manager colleague colleagues team staff
students patients clients customers doctor lawyer teacher neighbor neighbors neighbour
neighbours dog cat""")
_VERBS = vocabulary("""
accept achieve agree appear arrive ask become begin believe bring build buy carry choose come
continue cope decide deliver die eat enter explain feel find finish forget get give go grow
hear keep know learn leave listen lose make meet organise organize prepare put realise realize
recover remember say see seem sell send settle sing sit speak spend suffer take teach tell
think understand write""")
# These are nouns too.
_ACTS = vocabulary("""
act answer apply break call change check clean climb close cook cross cry dance draw dream
dress drink drive drop escape fall fight fill fix fly hide hold join jump laugh lead lie lift
live look open pack pass pay pick play pull push quit read rest return ride run scream shout
sign sleep smile stand start stay stop study swim talk train travel try turn use visit wait
walk want wash watch wear win wonder work worry""")
_CAUSES = vocabulary("let lets letting make makes made making help helps helped helping")
_PERCEIVES = vocabulary("""
see sees saw seen seeing hear hears heard hearing watch watches watched watching""")
_LEAVES_SO = vocabulary("""
make makes made making find finds found keep keeps kept keeping leave leaves left leaving
catch caught call calls called consider considers considered drive drives drove want wants
wanted get gets got declare declared prove proved think thought set sets""")
_STATES = vocabulary("""
happy sad angry mad crazy sick ill safe warm cold calm quiet busy free rich poor proud afraid
aware awake alive asleep dead guilty innocent late ready sure tired wrong upset strong weak
stronger better worse uneasy unhappy unfit unable fit smart stupid rude kind nice funny pretty
lazy hard easy difficult honest competent brilliant arrogant intelligent attractive aggressive
charming boring annoying interesting""")
_STATE = regex.compile(r"\w{3,}(?:ful|less|ous|[ai]ble|[^e]ed)")
_NOUNS_IN_ING = vocabulary("""
ring earring wedding morning evening building painting drawing training clothing feeling thing
meeting hearing writing teaching upbringing sibling calling funding housing booking""")
_GIVES = vocabulary("""
give gives gave given giving send sends sent sending offer offers offered offering hand hands
handed bring brings brought owe owes owed teach teaches taught tell tells told ask asks asked
asking wish wishes wished lend lends lent award awarded grant granted cost costs buy buys
bought pay pays paid charge charged serve served show shows showed promise promised cause
causes caused""")
_MASS = vocabulary("""
money cash credit food water tea coffee dinner lunch breakfast advice help support information
feedback permission time work hope luck love trouble pain medicine medication treatment custody
asylum english french math""")
_APPOINTS = vocabulary("elect elects elected appoint appoints appointed named crowned")
_MOVES = vocabulary("""
take takes took taken taking bring brings brought drive drives drove driven walk walks walked
send sends sent follow followed welcome welcomed get got call calls called want wants pay paid
hold held text texted write wrote""")
_OPENS_A_NOUN = regex.compile(r"""\s+(?:["“'‘$£€#*\[]\w|\(\w+\) (?!and|to|in)\w)""")


def his_stands_alone(word: Word) -> bool:
    after = word.after
    if not after.text:
        return not _OPENS_A_NOUN.match(word.rest)
    acronym = after.text.isupper() and after.text != "I" and not word.text.isupper()
    return after.key in FUNCTION_WORDS and not (acronym or after.rest.startswith("-"))


def her_is_object(word: Word, she_acts: bool) -> bool:
    """`she_acts` says that a woman was named earlier in the sentence, who may own what follows."""
    verb, after = word.before.key, word.after
    if after.key in ("very", "quite", "really"):
        after = after.after
    if his_stands_alone(word):
        return True
    if not verb or after.key in _PEOPLE or after.rest[:1] in ("-", "'", "’"):
        return False
    ends = his_stands_alone(after) or after.after.key in _ADVERBS
    if after.key in ("back", "home"):
        return verb in _MOVES and ends
    if after.key in _VERBS:
        return True
    if after.key in ("last", "next", "every") and after.after.key in _TIMES:
        return after.key == "every" or not (verb in PREPOSITIONS or verb in ("is", "was"))
    if after.key in _ADVERBS or (after.key.endswith("ly") and after.key not in _NOUNS_IN_LY):
        # "She did her best", "it was her first".
        owned = after.key in ("best", "first", "last", "right")
        return ends and not (owned and (she_acts or verb in PREPOSITIONS or verb in ("is", "was")))
    if verb in _CAUSES | _PERCEIVES and after.key in _ACTS:
        return verb in _CAUSES or after.key not in ("work", "dress", "answer")
    if verb in _LEAVES_SO | _PERCEIVES and not she_acts:
        doing = after.key.endswith("ing") and after.key not in _NOUNS_IN_ING
        if doing or (ends and (after.key in _STATES or _STATE.fullmatch(after.key))):
            return True
    if she_acts or verb not in _GIVES:
        return verb in _APPOINTS and not she_acts
    # She receives what needs no article, unless another does: "gave her books to Tom".
    later = [next_word.key for next_word in word.following()]
    gift = list(itertools.takewhile(lambda key: key not in FUNCTION_WORDS, later))[:3]
    needs_no_article = any(key.endswith("s") or key.isdigit() or key in _MASS for key in gift)
    passed_on = later[len(gift) : len(gift) + 1] == ["to"] and _MASS.isdisjoint(gift)
    return needs_no_article and not passed_on
