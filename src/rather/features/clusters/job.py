"""Clusters the foils that a model rejects for the same reason (Yin and Neubig 2022, result 3)."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Unpack

from rather.core.errors import RatherError
from rather.core.formats import PathLike, digest, read_json
from rather.core.options import (
    CorpusOptions,
    Options,
    Running,
    at_least,
    note_of,
    only,
    takes_options,
)
from rather.core.question import Input
from rather.core.settings import Settings
from rather.features.clusters import parts
from rather.features.clusters.parts import Foils, Setup, explain_part, gaps
from rather.features.clusters.report import summarise
from rather.features.clusters.result import FEW_CONTEXTS, ClusterReport
from rather.features.clusters.words import MIN_FOILS, commonest_by_tag, names, wanted_foils
from rather.jobs import Folder, Item
from rather.loading import ModelSource
from rather.rows.corpus import Corpus, check_plain
from rather.rows.jobs import PAGE, REPORT, Job, open_job
from rather.tables.rows import listed

KIND = "cluster"
_LARGE = 2e9


class ClusterOptions(Options, CorpusOptions, Running, total=False):
    """How a corpus is read, how each context is explained, and where."""


@dataclass
class _Workload:
    contexts: dict[str, list[Input]]
    foils: Foils
    warnings: list[str] = field(default_factory=list)


@takes_options
def cluster(
    model: ModelSource,
    corpus: Any,
    out: PathLike | None = None,
    *,
    fact: str | Sequence[str] = (),
    pos: PathLike | None = None,
    per_pos: int = 10,
    foils: int | Sequence[str] | PathLike = 10_000,
    contexts: int = 500,
    context_tokens: int = 32,
    min_words: int = 3,
    clusters: int | None = None,
    seed: int = 0,
    detokenise: bool | None = None,
    part_size: int = 8,
    **options: Unpack[ClusterOptions],
) -> ClusterReport:
    """For each fact, explain sampled contexts against every foil, and cluster the foils.

    `out` gets report.html, report.json and every explanation. Another number of `clusters` explains
    nothing again.

    Args:
        model: A model, its name or folder, or a function that loads it.
        corpus: Running text, as a file or a list of texts.
        out: The folder to write, where the same call resumes. By default nothing is kept.
        fact: The word or label to explain, or several.
        pos: A CoNLL-U file or a spaCy pipeline, to add the commonest words of each part of speech
            as facts.
        per_pos: How many of each.
        foils: A number of frequent words, a list or a file.
        contexts: The most contexts for each fact.
        context_tokens: The most tokens in a context.
        min_words: The fewest words in a context.
        clusters: How many clusters to make.
        seed: For every random choice.
        detokenise: Undo the spacing of a tokenised corpus. By default this is detected.
        part_size: The rows in each stored part.
    """
    sampling = {
        "contexts": at_least(2, "contexts", contexts),
        "context_tokens": at_least(1, "context_tokens", context_tokens),
        "min_words": at_least(1, "min_words", min_words),
        "seed": at_least(0, "seed", seed),
    }
    if clusters is not None:
        at_least(2, "clusters", clusters)
    note = note_of(options)
    settings, wanted = Settings.of(only(Options, options)), wanted_foils(foils, note)
    if not settings.contrastive:
        raise RatherError("A plain explanation has no foils to cluster. Leave `contrastive` out.")
    facts = names(fact if isinstance(fact, list | tuple) else [fact], "fact")
    if not facts and pos is None:
        raise RatherError("Name a word or a label with `fact`, or give `pos`.")
    text, explaining = Corpus(corpus, detokenise, options), dict(vars(settings))
    tagged = {} if pos is None else commonest_by_tag(pos, text, per_pos, note)

    with open_job(KIND, model, out, options) as job:
        explaining["erase"] = job.operator(explaining)
        if not job.labels:
            check_plain(settings)
            work = _for_words(
                job, text, [*dict.fromkeys([*facts, *tagged])], wanted, sampling, note
            )
        elif pos is None:
            work = _for_labels(job, text, facts, wanted, sampling, explaining)
        else:
            raise RatherError("A classifier has labels, not parts of speech. Use `fact`.")
        work.warnings += _drop_rare(work.contexts, optional=tagged.keys() - set(facts))
        for message in _foresight(work, clusters):
            note(message)

        items = [(name, input) for name, inputs in work.contexts.items() for input in inputs]
        rows = job.ask(
            functools.partial(
                parts.embeddings, foils=work.foils.words, sample=items[0][1], options=explaining
            )
        )
        sizes = {name: len(inputs) for name, inputs in work.contexts.items()}
        about = Setup(text.name, sizes, work.foils, tagged, [*text.warnings, *work.warnings])
        folder = job.run(
            functools.partial(explain_part, foils=work.foils, options=explaining),
            lambda: (Item({"fact": name}, {"fact": name, "input": input}) for name, input in items),
            gaps=functools.partial(gaps, foils=work.foils, options=explaining),
            size=len(items),
            input_fingerprint=digest(items, default=str),
            settings={
                **explaining,
                **sampling,
                "foils": [work.foils.count, digest(work.foils.words)],
            },
            about=asdict(about),
            part_size=part_size,
        )
        report = summarise(folder, clusters=clusters, embeddings=rows, note=note)
        if out is not None:
            report.save(folder.path / REPORT)
            report.save(folder.path / PAGE)
    if out is not None:
        note(f"Open {Path(out, PAGE)} for every cluster, the map and the examples.")
    return report


def read_cluster(path: PathLike, *, partial: bool = False) -> ClusterReport:
    """The report in the folder that `cluster` wrote. With `partial`, of what is done so far."""
    folder = Folder(path, KIND)
    if (saved := folder.path / REPORT).exists() and folder.done() == folder.manifest.size:
        return ClusterReport.from_dict(read_json(saved), str(saved))
    return summarise(folder, partial=partial)


def _for_words(
    job: Job,
    text: Corpus,
    facts: Sequence[str],
    wanted: int | list[str],
    sampling: Mapping[str, int],
    note: Callable[[str], None],
) -> _Workload:
    if isinstance(wanted, int):
        words, seen = parts.frequent_first(text, job.ask(parts.one_token_words))
        # One more, to stand in for the fact.
        words, count = words[: wanted + 1], wanted
        if seen < len(words):
            note(
                f"The corpus has {seen:,} one-token words. "
                f"The vocabulary adds {len(words) - seen:,} as foils."
            )
    else:
        words, count = wanted, len(wanted)
    foils = job.ask(functools.partial(parts.word_foils, words=words, count=count, facts=facts))
    if len(foils.words) < len(words):
        note(f"{len(words) - len(foils.words):,} foils have another's tokens, and are left out.")
    size = sampling["context_tokens"]
    sampled = text.contexts(
        facts, sampling["contexts"], least=sampling["min_words"], most=size, seed=sampling["seed"]
    )
    cut = functools.partial(parts.cut_to_size, size=size)
    return _Workload({f: job.ask(functools.partial(cut, texts=sampled[f])) for f in facts}, foils)


def _for_labels(
    job: Job,
    text: Corpus,
    facts: Sequence[str],
    wanted: int | list[str],
    sampling: Mapping[str, int],
    options: Mapping[str, Any],
) -> _Workload:
    facts = job.ask(functools.partial(parts.label_names, given=facts))
    given = job.labels if isinstance(wanted, int) else wanted
    labels = job.ask(functools.partial(parts.label_names, given=given))
    if isinstance(wanted, int) and wanted < len(labels) - 1:
        raise RatherError("A classifier's foils are all its other labels, or a list. Give a list.")
    contexts, refusals = job.ask(
        functools.partial(
            parts.predicted_as,
            inputs=parts.candidates(text, sampling["seed"]),
            facts=facts,
            count=sampling["contexts"],
            options=options,
        )
    )
    work = _Workload(contexts, Foils(labels, len(labels), {fact: fact for fact in facts}))
    if refusals and not any(contexts.values()):
        raise RatherError(refusals[0])
    if refusals:
        work.warnings.append(f"The model refused {len(refusals):,} rows. The first: {refusals[0]}")
    return work


def _drop_rare(contexts: dict[str, list[Input]], optional: set[str]) -> list[str]:
    """A named fact must have contexts. One from a list of parts of speech may be skipped."""
    rare = [fact for fact, inputs in contexts.items() if len(inputs) < 2]
    if (named := [fact for fact in rare if fact not in optional]) or len(rare) == len(contexts):
        raise RatherError(
            f"The corpus has fewer than two contexts for {listed(named or rare)}. Give more text.\n"
            "A word must follow `min_words` others and a space, in the same letter case. "
            "A label must be the one predicted."
        )
    for fact in rare:
        del contexts[fact]
    return [f"Left out, with fewer than two contexts: {', '.join(rare)}."] if rare else []


def _foresight(work: _Workload, clusters: int | None) -> Iterator[str]:
    """What is best heard, or refused, before the long part begins."""
    foils = min(len(work.foils.rows(fact)) for fact in work.contexts)
    if foils < MIN_FOILS:
        raise RatherError(
            f"Clustering needs {MIN_FOILS} foils besides the fact, and there are {foils}. "
            "Give more, or compare a few with `rather explain`."
        )
    if clusters is not None and clusters >= foils:
        raise RatherError(f"There are only {foils:,} foils. Ask for fewer clusters than that.")
    if few := [f"{f} ({n})" for f in work.contexts if (n := len(work.contexts[f])) < FEW_CONTEXTS]:
        yield f"Fewer than {FEW_CONTEXTS} contexts: {', '.join(few)}."
    inputs = [input for rows in work.contexts.values() for input in rows]
    yield f"Explaining {len(inputs):,} contexts against {foils:,} foils."
    if (size := 4 * foils * sum(len(str(input).split()) + 4 for input in inputs)) > _LARGE:
        yield f"The explanations will take about {size / 1e9:,.0f} GB of disk."
