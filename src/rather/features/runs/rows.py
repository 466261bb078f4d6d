"""One row of a run, and its form in an exported table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rather.core.citation import Citation
from rather.core.explanation import Explanation

_PLACE = {"index": int, "line": int, "id": str, "label": str}
_CONTEST = {"fact": str, "foil": str, "margin": float}
_UNIT = {"unit": str, "score": float, "segment": int, "start": int, "end": int}
_TEXTS = ("text", "text_pair", "prefix")
COLUMNS: dict[str, dict[str, Any]] = {
    "row": {
        **_PLACE,
        **dict.fromkeys(_TEXTS, str),
        "messages": [{"role": str, "content": str}],
        **_CONTEST,
        "fact_probability": float,
        "foil_probability": float,
        "top_unit": str,
        "top_score": float,
        "units": [_UNIT],
        "warnings": [str],
        "problem": str,
    },
    "unit": {**_PLACE, **_CONTEST, **_UNIT, "problem": str},
}


def columns(per: str, served: bool) -> dict[str, Any]:
    """A server's scores may be only bounds, which must show."""
    bounds = {"bounded": bool, "low": float, "high": float}
    extra = bounds if per == "unit" else {"units": [_UNIT | bounds], "top_bounded": bool}
    return COLUMNS[per] | extra if served else COLUMNS[per]


def stored_explanation(record: Mapping[str, Any]) -> dict[str, Any] | None:
    """A record's explanation as it would be stored, without the cost of checking one that is."""
    if "citation" in record:
        return Citation.from_dict(record["citation"]).explanation().to_dict()
    return record.get("explanation")


@dataclass(frozen=True)
class RunRow:
    """A row of the data, with its explanation or, if it is a bad row, its `problem`.

    `index` counts rows from 0. `line` is where the row is in its file. `id` and `label` are the
    file's, as written.
    """

    index: int
    line: int
    id: str | None = None
    label: str | None = None
    explanation: Explanation | None = None
    problem: str | None = None
    # In a run that cites. The explanation then holds the scores of the whole answer.
    citation: Citation | None = None

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "RunRow":
        stored = record.get("explanation")
        source = f"The explanation of line {record['line']}"
        explanation = None if stored is None else Explanation.from_dict(stored, source)
        known = {name: record[name] for name in (*_PLACE, "problem") if name in record}
        if "citation" in record:
            citation = Citation.from_dict(record["citation"], source)
            return cls(**known, explanation=citation.explanation(), citation=citation)
        return cls(**known, explanation=explanation)

    def flat(self, per: str) -> Iterator[dict[str, Any]]:
        """The values of `COLUMNS[per]`: once, or once for each unit."""
        row = {name: getattr(self, name) for name in (*_PLACE, "problem")}
        if (e := self.explanation) is None:
            yield row
            return
        row |= {"fact": e.fact, "foil": e.foil, "margin": e.margin}
        units = [
            {"unit": u.text, "score": score, "segment": u.segment, "start": u.start, "end": u.end}
            for u, score in zip(e.units, e.scores.tolist(), strict=True)
        ]
        bounds = e.bounds or [None] * len(units) if e.model.server else ()
        for own, bound in zip(units, bounds, strict=False):
            low, high = bound or (own["score"],) * 2
            own |= {"bounded": bound is not None, "low": low, "high": high}
        if per == "unit":
            yield from (row | unit for unit in units or [{}])
            return
        for unit, score in e.top(1):
            row |= {"top_unit": unit.text, "top_score": score}
            if e.model.server:
                row["top_bounded"] = bool(e.bounded[e.units.index(unit)])
        chat = [
            {"role": s.name, "content": s.text}
            for s in e.segments
            if s.name not in (*_TEXTS, "fact", "foil")
        ]
        texts = {s.name: s.text for s in e.segments if s.name in _TEXTS}
        yield row | {
            **({"text": self.citation.question} if self.citation else texts),
            "messages": None if self.citation else chat or None,
            "fact_probability": e.fact_probability if e.model.log_odds else None,
            "foil_probability": e.foil_probability if e.model.log_odds else None,
            "units": units,
            "warnings": list(e.warnings),
        }
