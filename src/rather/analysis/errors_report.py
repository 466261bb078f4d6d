"""From the stored rows of an `errors` run to its report. No model is needed."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rather.analysis.errors_records import mistake_of
from rather.analysis.errors_terms import Key, Tally, wilson
from rather.core.error_report import (
    DETAILED_CONFUSIONS,
    Confusion,
    ErrorReport,
    LabelUse,
    Mistake,
    Problem,
    Term,
)
from rather.core.settings import Settings
from rather.data import LabelMap
from rather.data.jobs import Folder

MOST_TERMS = 12
MOST_PROBLEMS = 100


class _Room(NamedTuple):
    """What a report may hold, so that its page opens at once."""

    examples: int
    characters: int


EXAMPLES, SUSPECTS = _Room(1500, 250_000), _Room(200, 50_000)
MOST_OF_A_CONFUSION = 200


class _Seen(NamedTuple):
    """Enough of a mistake to choose by."""

    row: int
    probability: float
    characters: int
    drivers: dict[Key, float]


@dataclass
class _Pair:
    count: int = 0
    tally: Tally = field(default_factory=Tally)
    seen: list[_Seen] = field(default_factory=list)


def summarise(folder: Folder, *, partial: bool = False) -> ErrorReport:
    """One pass counts, and a second fetches the examples that were chosen."""
    manifest = folder.manifest
    mapping = LabelMap(**manifest.about["mapping"])
    names = tuple(mapping.names)
    settings = Settings.of(manifest.about["options"])
    correct, unlabelled, bad = [0] * len(names), 0, 0
    pairs: defaultdict[tuple[int, int], _Pair] = defaultdict(_Pair)
    problems: list[Problem] = []
    suspects = []
    for record in folder.records(partial=partial):
        if "problem" in record and len(problems) < MOST_PROBLEMS:
            problems.append(Problem(record["line"], record["problem"]))
        if "predicted" not in record:
            bad += "problem" in record
            unlabelled += "problem" not in record
        elif record["predicted"] == record["gold"]:
            correct[record["gold"]] += 1
        else:
            pairs[record["gold"], record["predicted"]].count += 1
        if "explanation" in record:
            mistake, pair = mistake_of(record), pairs[record["gold"], record["predicted"]]
            explanation, settings = mistake.explanation, mistake.explanation.settings
            size = sum(len(segment.text) for segment in explanation.segments)
            drivers = pair.tally.add(explanation)
            pair.seen.append(_Seen(mistake.index, explanation.fact_probability, size, drivers))
            if mistake.suspect:
                suspects.append(pair.seen[-1])

    order = sorted(pairs, key=lambda key: (-pairs[key].count, key))
    terms = {key: pairs[key].tally.terms() for key in order}
    queues = [_queue(pairs[key].seen, terms[key]) for key in order[:DETAILED_CONFUSIONS]]
    # In turns, so that a frequent confusion cannot crowd out a rare one.
    shown = _fitting(filter(None, itertools.chain(*itertools.zip_longest(*queues))), EXAMPLES)
    doubted = _fitting(_surest_first(suspects), SUSPECTS)
    kept = _fetch(folder.records(partial=partial), shown | doubted)

    right = sum(correct)
    report = ErrorReport(
        model=manifest.model,
        settings=settings,
        data=manifest.about["data"],
        columns=manifest.about["columns"],
        labels=names,
        mapping=tuple(
            LabelUse(value, names[at], mapping.counts[value])
            for value, at in sorted(mapping.positions.items(), key=lambda item: item[::-1])
        ),
        correct=tuple(correct),
        accuracy_interval=wilson(right, right + sum(pair.count for pair in pairs.values())),
        confusions=tuple(
            _confusion(names[key[0]], names[key[1]], pairs[key], terms[key], shown, kept)
            for key in order
        ),
        suspect_count=len(suspects),
        suspects=tuple(kept[each.row] for each in _surest_first(suspects) if each.row in doubted),
        unlabelled=unlabelled,
        bad=bad,
        unexplained=sum(pair.count - len(pair.seen) for pair in pairs.values()),
        problems=tuple(problems),
        notes=tuple(manifest.about["notes"]),
    )
    warnings = [mapping.order_warning(report.matrix)]
    if (read := report.scored + unlabelled + bad) < manifest.size:
        warnings.append(f"The run is unfinished: this covers {read:,} of {manifest.size:,} rows.")
    return replace(report, warnings=tuple(filter(None, warnings)))


def _surest_first(seen: Iterable[_Seen]) -> list[_Seen]:
    return sorted(seen, key=lambda each: -each.probability)


def _queue(seen: Sequence[_Seen], terms: Sequence[Term]) -> list[_Seen]:
    """A confusion's examples, best first: each listed term's strongest, then the most confident."""
    keys = [Key(term.segment, term.text) for term in terms[:MOST_TERMS]]
    strongest = [max(seen, key=lambda each: each.drivers.get(key, 0)) for key in keys]
    distinct = {each.row: each for each in (*strongest, *_surest_first(seen))}
    return list(distinct.values())[:MOST_OF_A_CONFUSION]


def _fitting(queue: Iterable[_Seen], room: _Room) -> set[int]:
    chosen: set[int] = set()
    left = room.characters
    for each in queue:
        if len(chosen) < room.examples and each.characters <= left:
            chosen.add(each.row)
            left -= each.characters
    return chosen


def _fetch(records: Iterable[Mapping[str, Any]], rows: set[int]) -> dict[int, Mistake]:
    return {record["index"]: mistake_of(record) for record in records if record["index"] in rows}


def _confusion(
    gold: str,
    predicted: str,
    pair: _Pair,
    terms: Sequence[Term],
    shown: set[int],
    kept: Mapping[int, Mistake],
) -> Confusion:
    examples = _surest_first(each for each in pair.seen if each.row in shown)

    def driven(term: Term) -> tuple[int, ...]:
        return tuple(each.row for each in examples if (term.segment, term.text) in each.drivers)

    return Confusion(
        gold=gold,
        predicted=predicted,
        count=pair.count,
        texts=pair.tally.texts,
        terms=tuple(replace(term, examples=driven(term)) for term in terms[:MOST_TERMS]),
        more_terms=len(terms[MOST_TERMS:]),
        examples=tuple(kept[each.row] for each in examples),
    )
