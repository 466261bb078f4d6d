"""The BLiMP paradigms of the alignment experiments (Warstadt et al. 2020), and their scores."""

import json
from pathlib import Path

from experiments import datasets
from rather.core.units import Segment, locate, occurrences, split
from rather.features.evaluation.cases import Case
from rather.features.evaluation.reports import Contender
from rather.tables import read_table

# Named before any method was tried: one paradigm for each of the five rules.
SEARCH = (
    "anaphor_number_agreement",
    "animate_subject_passive",
    "determiner_noun_agreement_with_adjective_1",
    "npi_present_1",
    "regular_plural_subject_verb_agreement_1",
)
HELD_OUT = (
    "anaphor_gender_agreement",
    "determiner_noun_agreement_1",
    "determiner_noun_agreement_irregular_1",
    "determiner_noun_agreement_with_adj_irregular_1",
    "distractor_agreement_relational_noun",
    "irregular_plural_subject_verb_agreement_1",
)
PARADIGMS = (*SEARCH, *HELD_OUT)
MODELS = {
    "gpt2": "openai-community/gpt2",
    "gpt-neo": "EleutherAI/gpt-neo-125m",
    "smollm2": "HuggingFaceTB/SmolLM2-135M",
}
OUT = Path("out/blimp")
_QUESTION = ("one_prefix_prefix", "one_prefix_word_good", "one_prefix_word_bad")


def file(paradigm: str, data: str | None) -> Path:
    return datasets.file("blimp_evidence", f"{paradigm}.csv", data)


def pairs(paradigm: str, data: str | None) -> dict[str, tuple[str, ...]]:
    """The prefix, the fact and the foil of each pair, by its id."""
    rows = read_table(file(paradigm, data))
    return {row.text("pairID"): tuple(map(row.text, _QUESTION)) for row in rows}


def cases(paradigm: str, data: str | None) -> dict[str, Case]:
    """The pairs whose prefix holds the evidence and has two or more words."""
    found = {}
    for row in read_table(file(paradigm, data)):
        prefix, fact, foil = map(row.text, _QUESTION)
        if occurrences(row.text("target"), prefix) and len(split(prefix, "word")) > 1:
            evidence = locate(row.text("target"), [Segment("text", prefix)], [0])
            question = {"input": prefix, "fact": fact, "foil": foil}
            found[row.text("pairID")] = Case(question, paradigm, row.line, (evidence,))
    return found


def stored(model: str, paradigm: str) -> dict[tuple[Contender, str], dict[str, dict]]:
    """The records so far, by contender and unit, and then by pair."""
    path, found = OUT / model / f"{paradigm}.jsonl", {}
    for record in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        contender = Contender(record["method"], record["contrastive"], record["erase"])
        found.setdefault((contender, record["unit"]), {})[record["pair"]] = record
    return found


def append(model: str, paradigm: str, lines: str) -> None:
    (OUT / model).mkdir(parents=True, exist_ok=True)
    with (OUT / model / f"{paradigm}.jsonl").open("a") as records:
        records.write(lines)
