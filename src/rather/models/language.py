"""What all language models share, wherever they run: outcomes are text, scored whole."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import regex

from rather.core.errors import RatherError
from rather.core.outcomes import Fact, Foil, Rest, members
from rather.core.spacing import rules_after
from rather.models import events
from rather.models.backend import Backend, Choice, Respelling, Sides, clash
from rather.models.edits import Tokens
from rather.models.events import Context, Contrast, Event
from rather.models.text.encoding import Encoded
from rather.models.text.spelling import JOIN, Speller, Spelling
from rather.models.words import likeliest_words

Group = tuple[Tokens, ...]
# Past this many foils, a list is a vocabulary and not something that a person typed.
_RESPELT_FOILS = 100


class LanguageBackend(Backend):
    speller: Speller
    # The context of an outcome's first token, if it has only one.
    first: Context = ()

    @abstractmethod
    def likeliest(
        self, places: Iterable[tuple[Encoded, Context]], count: int
    ) -> Iterator[list[tuple[int, float]]]:
        """After each input and context, the likeliest tokens with their log-probabilities."""

    def sides(self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]) -> Sides:
        (named, *groups), warnings = self.groups(encoded, [fact, *foils])
        facts = self.distinct(named)
        alone = self.event(facts, ())
        starts = {member[0] for member in facts}
        rivals: list[Event | int] = []
        narrowed, longest = {}, max(map(len, facts))
        for index, group in enumerate(groups):
            if len(group) == 1 and len(group[0]) == 1 and group[0][0] not in starts:
                rivals.append(group[0][0])
                continue
            if set(group) & set(named):
                raise clash(_name(fact), _name(foils[index]))
            groups[index] = group = self.distinct(group)
            rivals.append(self.event(group, facts) if group else self.rest(facts))
            if (against := self.event(facts, group)) != alone:
                narrowed[index] = against
            longest = max([longest, *map(len, group)])
        logit = alone[0][0] if len(alone) == len(alone[0]) == 1 else None
        others = self.respellings(encoded, fact, foils if len(foils) <= _RESPELT_FOILS else ())
        # A spelling that is among the outcomes already was not overlooked.
        others = [
            o for o in others if not any(o.ids in g for g in (named, *groups[:_RESPELT_FOILS]))
        ]
        watched = tuple(other.ids[0] for other in others)
        contrast = Contrast(alone, rivals, self.first, narrowed, logit, True, watched=watched)
        names = [foil if type(foil) is str else _name(foil) for foil in foils]
        return Sides(contrast, _name(fact), names, facts, groups, longest - 1, warnings, others)

    def groups(
        self, encoded: Encoded, outcomes: Sequence[Foil | Choice]
    ) -> tuple[list[Group], tuple[str, ...]]:
        """The tokens of each outcome's members (none for `REST`), and any warnings."""
        typed = [text for o in outcomes for text in ((o,) if type(o) is str else _typed(o))]
        spelt = self.spell(encoded, typed)
        ids = self.speller.ids(encoded.tail, [spelling.text for spelling in spelt])
        unk = self.speller.tokenizer.unknown
        doubts = [self._unknown(t, row) for t, row in zip(typed, ids, strict=True) if unk in row]
        if open_ := [spelling.text for spelling in spelt if not spelling.certain]:
            doubts.insert(0, _either_way(encoded.tail, open_))

        pending = iter(ids)

        def group(outcome: Foil | Choice) -> Group:
            if isinstance(outcome, Choice):
                return (outcome.ids,)
            return tuple(next(pending) for _ in _typed(outcome))

        groups = [(next(pending),) if type(o) is str else group(o) for o in outcomes]
        return groups, tuple(filter(None, doubts))[:3]

    def spell(self, encoded: Encoded, texts: Sequence[str]) -> list[Spelling]:
        if encoded.question.settings.exact:
            return list(map(Spelling, texts))
        gap = encoded.carried or ("" if encoded.attached else None)
        return self.speller.spell(encoded.tail, gap, texts)

    def respaces(self, encoded: Encoded, edited: Encoded, outcomes: Sequence[Foil]) -> bool:
        if len({(rules_after(e.tail), e.carried, e.attached) for e in (encoded, edited)}) == 1:
            return False
        texts = [text for outcome in outcomes for text in _typed(outcome)]
        pairs = zip(self.spell(encoded, texts), self.spell(edited, texts), strict=True)
        return any(before.text != after.text for before, after in pairs)

    def respellings(
        self, encoded: Encoded, fact: Fact | Choice, foils: Sequence[Foil | Choice]
    ) -> list[Respelling]:
        """Each typed outcome with its space added or taken away, unless the user chose it."""
        if encoded.question.settings.exact or encoded.carried or self.first:
            return []
        tokenizer, spare = self.speller.tokenizer, self.spare(encoded)
        typed = [
            (side, text)
            for side, outcome in ((None, fact), *enumerate(foils))
            for text in _typed(outcome)
            if not (text[0].isspace() or text[0] == JOIN or text in tokenizer.special.values())
        ]
        scored = [spelling.text for spelling in self.spell(encoded, [text for _, text in typed])]
        others = [text.lstrip(" ") if text[0] == " " else f" {text}" for text in scored]
        ids = self.speller.ids_if_any(encoded.tail, others)
        return [
            Respelling(side, spelt, other, tokens)
            for (side, _), spelt, other, tokens in zip(typed, scored, others, ids, strict=True)
            if tokens
            and tokenizer.unknown not in tokens
            and (spare is None or len(tokens) <= spare + 1)
        ]

    def distinct(self, group: Sequence[Tokens]) -> Group:
        return events.shortest(group)

    def event(self, group: Group, rivals: Group) -> Event:
        return events.begins_with(group, rivals)

    def rest(self, group: Group) -> Event:
        return events.begins_with([()], group)

    def spare(self, encoded: Encoded) -> int | None:
        """How many more tokens the model can read after this input; None for any number."""
        return None if self.limit is None else self.limit - len(encoded.tokens) + encoded.source

    def choices(self, inputs: Sequence[Encoded], count: int) -> list[list[Choice]]:
        return likeliest_words(self, self.likeliest, inputs, count)

    def offered(self, encoded: Encoded, word: Choice) -> Choice | None:
        """`word`, written so that handing it back scores these very tokens; None if it is no word.

        Punctuation, a line break and the end of text count as words.
        """
        tokenizer = self.speller.tokenizer
        unknown = tokenizer.unknown in word.ids and tokenizer.unknown != tokenizer.end
        if unknown or "\ufffd" in word.text or not (bare := word.text.lstrip(" ")):
            return None
        forms = (bare, word.text, JOIN + word.text)
        for form, spelt in zip(forms, self.spell(encoded, forms), strict=True):
            if self.speller.ids_if_any(encoded.tail, [spelt.text]) == [word.ids]:
                return word._replace(text=form)
        return None

    def same(self, choice: Choice, outcome: Fact | Choice) -> bool:
        # The first word of a longer outcome is the start of it, not an alternative.
        start = regex.escape(_plain(choice.text)) + r"(?![\w'’])"
        texts = [outcome.text] if isinstance(outcome, Choice) else _typed(outcome)
        return any(regex.match(start, _plain(text)) for text in texts)

    def token_texts(self, ids: Tokens) -> tuple[str, ...]:
        special = self.speller.tokenizer.special
        return tuple(special.get(id_) or self.speller.text((id_,)) for id_ in ids)

    def _unknown(self, text: str, ids: Tokens) -> str | None:
        tokenizer = self.speller.tokenizer
        if any(name in text for id_, name in tokenizer.special.items() if id_ == tokenizer.unknown):
            return None
        if not self.speller.text(tuple(id_ for id_ in ids if id_ != tokenizer.unknown)).strip():
            raise RatherError(
                f"The model cannot write {text!r}: it has only the unknown token for it. "
                "Choose another outcome."
            )
        return f"Part of {text!r} is the unknown token, so its probability is not that of the text."


def _either_way(tail: str, spelt: Sequence[str]) -> str:
    end = tail[-12:].split()[-1]
    listed = " and ".join(repr(end + text[:30]) for text in spelt[:2])
    return (
        f"After {end!r} a space is as natural as none. This scores {listed}. "
        "With `exact=True`, outcomes are spaced as you type them."
    )


def _plain(text: str) -> str:
    return text.removeprefix(JOIN).strip().casefold() or text


def _typed(outcome: Foil | Choice) -> list[str]:
    return [] if isinstance(outcome, Rest | Choice) else list(map(str, members(outcome)))


def _name(outcome: Foil | Choice) -> str:
    return outcome.text if isinstance(outcome, Choice) else str(outcome)
