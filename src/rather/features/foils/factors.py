"""A factor is the part of an input to erase: spans, words, a pattern, pronouns or names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import regex

from rather.core import units
from rather.core.errors import RatherError
from rather.core.patterns import Places, matcher
from rather.core.question import Question
from rather.core.units import Span, Unit
from rather.loading import person_names

PRONOUNS = ("he", "him", "his", "himself", "she", "her", "hers", "herself")
NAMES_MODEL = "dslim/bert-base-NER"


@dataclass(frozen=True)
class Factor:
    """All that its parts match, erased together."""

    spans: tuple[Span, ...] = ()
    words: tuple[str, ...] = ()
    pattern: str | None = None
    pronouns: bool = False
    # The model that finds person names.
    names: str | None = None

    @classmethod
    def of(
        cls, span: object, words: object, pattern: str | None, pronouns: bool, names: bool | str
    ) -> "Factor | None":
        """From the options of `rank_foils`; None if they name no factor."""
        several = isinstance(span, list) and not (span and isinstance(span[0], int))
        spans = span if several else [] if span is None else [span]
        listed = words.split(",") if isinstance(words, str) else [] if words is None else words
        kept = [str(w).strip() for w in listed] if isinstance(listed, Iterable) else []
        if words is not None and not any(kept):
            raise RatherError("`words` must list one or more words, such as he,she.")
        if pattern is not None:
            matcher(pattern)
        assert isinstance(spans, list)
        model = NAMES_MODEL if names is True else names or None
        factor = cls(
            tuple(map(units.as_span, spans)), tuple(filter(None, kept)), pattern, pronouns, model
        )
        return None if factor == cls() else factor

    def __str__(self) -> str:
        parts = [
            *(f"“{span}”" if isinstance(span, str) else f"the span {span}" for span in self.spans),
            *([", ".join(f"“{word}”" for word in self.words)] if self.words else []),
            *([] if self.pattern is None else [f"/{self.pattern}/"]),
            *(["pronouns"] if self.pronouns else []),
            *(["person names"] if self.names else []),
        ]
        return " and ".join(parts)

    def locate(self, questions: Sequence[Question]) -> list[list[Unit]]:
        """Where the factor is in each question, within the segments that its settings choose."""
        among = [units.select(q.segments, q.settings.segment) for q in questions]
        texts = [q.texts[n] for q, chosen in zip(questions, among, strict=True) for n in chosen]
        matches = iter(self._places(texts))
        located = []
        for question, chosen in zip(questions, among, strict=True):
            named = [units.locate(span, question.segments, chosen) for span in self.spans]
            located.append(
                [
                    Unit.of(question.segments, n, *place)
                    for n in chosen
                    for place in units.union(
                        [*next(matches), *((u.start, u.end) for u in named if u.segment == n)]
                    )
                ]
            )
        return located

    def _places(self, texts: Sequence[str]) -> list[Places]:
        finders = [] if self.pattern is None else [matcher(self.pattern)]
        if words := [*self.words, *(PRONOUNS if self.pronouns else ())]:
            # The longest first, so that "New York City" is not cut short at "New York".
            either = "|".join(map(regex.escape, sorted(words, key=len, reverse=True)))
            letter = rf"[^\W{units.UNSPACED}]"
            edge = rf"(?:(?<!{letter})|(?!{letter}))"
            finders.append(matcher(f"(?i){edge}(?:{either}){edge}"))
        places = [[place for find in finders for place in find(text)] for text in texts]
        if self.names:
            for in_text, names in zip(places, person_names(self.names, texts), strict=True):
                in_text += names
        return places
