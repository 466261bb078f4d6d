"""The sentences about an explanation, with users' words kept apart from ours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import regex

from rather.core.explanation import Candidate, Explanation, Flip
from rather.core.outcomes import REST
from rather.render.formatting import counted, label, number, probability, ratio
from rather.render.highlight import unit_label
from rather.render.palette import Tone

_LISTED = 12


@dataclass(frozen=True)
class Name:
    """A user's or model's words in a sentence. Displays colour them and isolate their direction."""

    text: str
    tone: Tone | None = None

    def __str__(self) -> str:
        return self.text


Phrase: TypeAlias = tuple[str | Name, ...]


class Note(NamedTuple):
    topic: str
    phrase: Phrase


def spoken(phrase: Phrase) -> str:
    return "".join(map(str, phrase))


def quoted(outcome: str, tone: Tone | None = None, limit: int = 60) -> Name:
    return Name(outcome if outcome == str(REST) else f"“{label(outcome, limit)}”", tone)


def foil_tone(explanation: Explanation) -> Tone | None:
    """In a plain explanation orange means "against the fact", so the foil must not wear it."""
    return "foil" if explanation.settings.contrastive else None


def question(explanation: Explanation) -> Phrase:
    # Two sentences may differ only in the middle, so here they get room.
    fact, foil = quoted(explanation.fact, "fact", 400), quoted(explanation.foil, "foil", 400)
    if not explanation.settings.contrastive:
        return ("Why ", fact, "?")
    return ("Why ", fact, " rather than ", foil, "?")


def verdict(explanation: Explanation) -> Phrase:
    fact = quoted(explanation.fact, "fact")
    foil = quoted(explanation.foil, foil_tone(explanation))
    if explanation.margin == 0:
        return ("A tie: ", fact, " and ", foil, " are equally likely.")
    times = ratio(explanation.margin)
    odds = "only just likelier than " if times == "1.00" else f"{times} times as likely as "
    if explanation.margin > 0:
        return (fact, f" wins: it is {odds}", foil, ".")
    return ("The foil wins: ", foil, f" is {odds}", fact, ".")


def sides(explanation: Explanation) -> dict[Tone, Phrase]:
    """What each colour means."""
    fact, foil = Name(label(explanation.fact), "fact"), Name(label(explanation.foil), "foil")
    if not explanation.settings.signed:
        return {"neutral": ("influence, in either direction",)}
    if not explanation.settings.contrastive:
        return {"fact": ("for ", fact), "foil": ("against ", Name(fact.text, "foil"))}
    return {"fact": ("favours ", fact), "foil": ("favours ", foil)}


def notes(explanation: Explanation) -> list[Note]:
    """What else a reader should know, apart from the other foils."""
    found = []
    if not explanation.scores.any():
        said = "Every score is zero" if explanation.units else "There are no units to score"
        found.append(Note("Scores", (f"{said}, so nothing is coloured.",)))
    if explanation.flip:
        found.append(Note("Flip", _flip(explanation.flip)))
    if explanation.chosen:
        picks = (
            (f"the {side} ", quoted(getattr(explanation, side))) for side in explanation.chosen
        )
        found.append(Note("Chosen", ("The model chose ", *joined(picks, " and "), ".")))
    for cut in explanation.cut:
        where = label(explanation.segments[cut.segment].name)
        said = f"The model did not read {counted(len(cut.text), 'character')} of the {where}: "
        found.append(Note("Cut", (said, Name(f"“{unit_label(cut)}”"))))
    if (error := explanation.completeness_error) is not None:
        said = f"The scores' sum is off by {number(error)} from the change that it should equal."
        found.append(Note("Completeness", (said,)))
    if explanation.swaps:
        top = (explanation.swaps[n] for n in (-explanation.scores).argsort(kind="stable")[:3])
        swaps = ((quoted(old), " → ", quoted(new)) for old, new in top)
        found.append(Note("Swaps", joined(swaps, ", ")))
    if (errors := explanation.standard_errors) is not None:
        largest = number(errors.max(initial=0), signed=False)
        said = f"Standard errors reach {largest}. Raise budget to narrow them."
        found.append(Note("Sampled", (said,)))
    return found


def other_foils(candidates: Sequence[Candidate]) -> list[Note]:
    listed = ((quoted(each.text), f" {probability(each.probability)}") for each in candidates)
    return [Note("Other foils", joined(listed, ", "))] if candidates else []


def _flip(flip: Flip) -> Phrase:
    foil = quoted(flip.foil)
    if flip.status == "foil-already-wins":
        return (foil, " wins already, with nothing erased.")
    if flip.status == "not-found":
        return (f"No erasure found in {counted(flip.passes, 'pass')} makes ", foil, " win.")
    units = joined(((Name(f"“{unit_label(unit)}”"),) for unit in flip.units[:_LISTED]), ", ")
    more = f" and {len(flip.units) - _LISTED:,} more" if len(flip.units) > _LISTED else ""
    change = f"margin {number(flip.margin)} → {number(flip.margin_after)}"
    how = f"erase {label(flip.erase)}"
    return ("Erasing ", *units, f"{more} makes ", foil, f" win ({change}, {how}).")


def provenance(explanation: Explanation) -> list[Note]:
    """What it takes to get the same answer again."""
    model, settings = explanation.model, explanation.settings
    commit = regex.fullmatch(r"([0-9a-f]{10})[0-9a-f]{30}", model.revision or "")
    values = {
        "model": model.name,
        "revision": commit[1] if commit else model.revision,
        "dtype": model.dtype,
        "method": settings.method,
        "steps": settings.steps if settings.method == "integrated-gradients" else None,
        "score": settings.score,
        "erase": settings.erase,
        "unit": settings.unit if isinstance(settings.unit, str) else "own spans",
        "ngrams": settings.ngrams if settings.ngrams > 1 else None,
        "segment": settings.segment,
        "budget": settings.budget,
        "bos": "added" if settings.bos else None,
    }
    found = [
        Note(topic, (Name(label(str(value), 120)),))
        for topic, value in values.items()
        if value is not None
    ]
    for side, members in (("fact", explanation.fact_tokens), ("foil", explanation.foil_tokens)):
        if sum(map(len, members)) > 1:
            spelt = (joined(((Name(label(token)),) for token in each), " + ") for each in members)
            found.append(Note(f"{side} tokens", joined(spelt, " | ")))
    return found


def joined(phrases: Iterable[Phrase], separator: str) -> Phrase:
    return tuple(part for phrase in phrases for part in (separator, *phrase))[1:]
