"""mistakes.csv: every explained mistake."""

from collections.abc import Iterator
from pathlib import Path

from rather.features.errors.records import mistake_of
from rather.features.errors.result import ErrorReport, Mistake
from rather.features.errors.slices import slices_of
from rather.jobs import Folder
from rather.tables.export import export

# Any other segment is a message of a chat.
_TEXTS = ("text", "text_pair", "fact", "foil")
_COLUMNS = {
    "line": int,
    **dict.fromkeys(("id", "text", "text_pair"), str),
    "messages": [{"role": str, "content": str}],
    **dict.fromkeys(("gold", "predicted"), str),
    **dict.fromkeys(("probability", "margin"), float),
    **dict.fromkeys(("strongest", "flip", "likely_label_error", "slices"), str),
}


def write_mistakes(folder: Folder, report: ErrorReport, path: Path) -> None:
    def rows() -> Iterator[dict[str, object]]:
        for record in (record for record in folder.records() if "explanation" in record):
            slices = slices_of(record, [s for s in report.slices if s.clear], report.labels)
            yield _cells(mistake_of(record, slices, report.labels)) | {
                "slices": " | ".join(s.name for s in slices)
            }

    export(path, _COLUMNS, rows())


def _cells(mistake: Mistake) -> dict[str, object]:
    explanation = mistake.explanation
    erased = explanation.flip.units if explanation.flip else ()
    texts = {segment.name: segment.text for segment in explanation.segments}
    chat = [segment for segment in explanation.segments if segment.name not in _TEXTS]
    return {
        "line": mistake.line,
        "id": mistake.id,
        **{name: texts.get(name) for name in _TEXTS},
        "messages": [{"role": each.name, "content": each.text} for each in chat],
        # For a ranker, these are the two texts.
        "gold": texts.get("foil", explanation.foil),
        "predicted": texts.get("fact", explanation.fact),
        "probability": round(explanation.fact_probability, 6)
        if explanation.model.log_odds
        else None,
        "margin": round(explanation.margin, 4),
        "strongest": " | ".join(unit.text for unit, score in explanation.top(3) if score > 0),
        "flip": " | ".join(unit.text for unit in erased),
        "likely_label_error": "yes" if mistake.suspect else "no",
    }
