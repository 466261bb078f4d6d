"""Puts questions to a model: chooses the sides that were left open, and makes the decisions."""

from collections.abc import Iterable, Sequence

from rather.core.errors import RatherError
from rather.core.outcomes import Fact, Foil, Rest, members
from rather.core.question import Question
from rather.models.backend import Backend, Choice
from rather.models.decision import Decision
from rather.models.text.encoding import Encoded
from rather.models.words import MAX_WORD_TOKENS


def decide(backend: Backend, questions: Sequence[Question]) -> list[Decision]:
    """A decision for each question, about its own foil."""
    return _decide(backend, [(q, None if q.foil is None else [q.foil]) for q in questions])


def decide_foils(backend: Backend, question: Question, foils: Sequence[Foil] | None) -> Decision:
    """One decision against many foils; with None, a classifier's other labels."""
    if foils is None:
        if not backend.labels:
            raise RatherError("Give the foils, as a list. `candidates` suggests some.")
        encoded = backend.encode(question)
        fact = question.fact if question.fact is not None else backend.choices([encoded], 1)[0][0]
        foils = [label for label in backend.labels if not backend.same(Choice(label, 0), fact)]
    return _decide(backend, [(question, foils)])[0]


def encode_for_choosing(backend: Backend, question: Question) -> Encoded:
    """The input, with room to finish a word if it may be cut anyway."""
    cutting = question.settings.truncate and backend.generation is not None
    return backend.encode(question, MAX_WORD_TOKENS - 1 if cutting else 0)


def alternatives(decision: Decision, count: int) -> list[Choice]:
    """The likeliest foils that this decision is not about."""
    backend, question, sides = decision.backend, decision.encoded.question, decision.sides
    fact = sides.fact if question.fact is None else question.fact
    foil = backend.default_foil() or sides.foils[0] if question.foil is None else question.foil
    (choices,) = backend.choices([decision.encoded], count + _width(fact, foil))
    return _others(backend, choices, fact, foil)[:count]


def warnings_of(backend: Backend, inputs: Iterable[Encoded]) -> list[str]:
    """The model's and the inputs' warnings, with one for all that were truncated."""
    listed = list(inputs)
    warned = [text for e in listed if len(listed) == 1 or not e.cut for text in e.warnings]
    if len(listed) > 1 and (cut := sum(bool(e.cut) for e in listed)):
        warned.append(f"Inputs truncated to fit the model: {cut:,} of {len(listed):,}.")
    return list(dict.fromkeys([*backend.warnings, *warned]))


def _others(backend: Backend, choices: Sequence[Choice], *taken: Foil | Choice) -> list[Choice]:
    """The choices that are real alternatives to all of `taken`."""
    named = [outcome for outcome in taken if not isinstance(outcome, Rest)]
    return [c for c in choices if not any(backend.same(c, outcome) for outcome in named)]


def _width(*outcomes: Foil | Choice | None) -> int:
    """How many choices these outcomes can rule out."""
    return sum(len(members(o)) if isinstance(o, Fact) else 1 for o in outcomes)


def _decide(
    backend: Backend, asked: Sequence[tuple[Question, Sequence[Foil] | None]]
) -> list[Decision]:
    def is_open(question: Question, foils: Sequence[Foil] | None) -> bool:
        return question.fact is None or (foils is None and backend.default_foil() is None)

    inputs = [
        encode_for_choosing(backend, q) if is_open(q, f) else backend.encode(q) for q, f in asked
    ]
    # Grouped by how many choices they need, so that an answer never depends on its neighbours.
    by_count: dict[int, list[int]] = {}
    for n, (question, _) in enumerate(asked):
        if is_open(*asked[n]):
            by_count.setdefault(_width(question.fact, question.foil), []).append(n)
    choices: dict[int, list[Choice]] = {}
    for count, some in by_count.items():
        choices.update(zip(some, backend.choices([inputs[n] for n in some], count), strict=True))
    return [
        _decision(backend, encoded, foils, choices.get(n, []))
        for n, (encoded, (_, foils)) in enumerate(zip(inputs, asked, strict=True))
    ]


def _decision(
    backend: Backend, encoded: Encoded, given: Sequence[Foil] | None, choices: Sequence[Choice]
) -> Decision:
    question, chosen, warning = encoded.question, [], None

    def best(role: str, *taken: Foil | Choice) -> Choice:
        if not (left := _others(backend, choices, *taken)):
            raise RatherError(f"The model offers nothing to choose as the {role}. Name one.")
        return left[0]

    fact: Fact | Choice | None = question.fact
    if fact is None:
        chosen.append("fact")
        fact = best("fact", *([] if question.foil is None else [question.foil]))
        if fact is not choices[0]:
            warning = "The foil is the model's top choice, so the fact is its best other one."
    foils: Sequence[Foil | Choice] | None = given
    if foils is None:
        chosen.append("foil")
        foils = [backend.default_foil() or best("foil", fact)]

    encoded = backend.about(encoded, fact, foils)
    sides = backend.sides(encoded, fact, foils)
    needed = len(encoded.tokens) - encoded.source + sides.room
    if sides.room and backend.limit and needed > backend.limit:
        encoded = backend.encode(question, sides.room)
    typed = [side.text if isinstance(side, Choice) else side for side in (fact, *foils)]
    decision = Decision(backend, encoded, sides, typed, chosen)
    if warning:
        decision.warn(warning)
    return decision
