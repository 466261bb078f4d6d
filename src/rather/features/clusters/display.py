"""The display of foil clusters. Its page adds a map, and a fold for each cluster."""

from collections.abc import Sequence
from typing import Any

from rather.features.clusters.result import Cluster, ClusterReport, Cue, Target
from rather.render import document as doc
from rather.render import register, wording
from rather.render.explanations import example
from rather.render.formatting import counted, label
from rather.render.pages import template

_TEMPLATES = "rather.features.clusters"
# In the terminal: clusters for one fact, clusters for each of several, and foils for each cluster.
_ALONE, _AMONG_OTHERS, _FOILS = 20, 6, 10


def _document(report: ClusterReport) -> doc.Document:
    first = report.targets[0].clusters[0].examples[0]
    most = _ALONE if len(report.targets) == 1 else _AMONG_OTHERS
    helpers = {
        "title": _title,
        "sizes": _sizes,
        "verdict": _verdict,
        "checks": _checks,
        "map": _map,
        "inside": _inside,
    }
    provenance = wording.settings_named(first) + doc.named(corpus=report.corpus, seed=report.seed)
    blocks: list[doc.Block] = [
        doc.Warnings(report.warnings),
        doc.Interactive(
            lambda: template("clusters.html", _TEMPLATES, report=report, **helpers),
            [block for target in report.targets for block in _in_brief(target, most)],
        ),
        doc.Provenance(provenance),
    ]
    facts = label(", ".join(target.fact for target in report.targets))
    return doc.Document(f"Foil clusters for {facts}", blocks, template("clusters.js", _TEMPLATES))


def _title(target: Target) -> doc.Phrase:
    return wording.against_each(target.fact, len(target.foils))


def _sizes(target: Target) -> str:
    sizes = counted(target.contexts, "context"), counted(len(target.clusters), "cluster")
    return " · ".join([*sizes, *target.tags])


def _verdict(target: Target) -> list[doc.Block]:
    said = "Too few contexts to tell whether these clusters are the model's or the sample's."
    return [doc.Paragraph(said)] if target.too_few else []


def _checks(target: Target) -> doc.Table:
    """What the clustering is compared with, and how well they agree."""
    rows = [("k-means from another start", f"{target.restarted:.2f}", "")]
    for name, agreement in (
        ("One half of the contexts with the other", target.halves),
        ("The output embeddings alone", target.embeddings),
    ):
        if agreement:
            rows.append((name, f"{agreement.rand:.2f}", f"{agreement.neighbours:.0%}"))
    return doc.Table(("agreement", "Rand index", "nearest foils shared"), rows)


def _in_brief(target: Target, most: int) -> list[doc.Block]:
    rows: list[tuple[str, ...]] = []
    for cluster in target.clusters[:most]:
        foils = ", ".join(label(foil, 30) for foil in cluster.foils[:_FOILS])
        figures = f"{len(cluster.foils):,}", f"{cluster.stability:.2f}", f"{cluster.tightness:.2f}"
        rows.append((*figures, f"{foils}…" if len(cluster.foils) > _FOILS else foils))
    header: tuple[str, ...] = "size", "stability", "tightness", "foils, nearest the centre first"
    some = f", of which the {most} most stable:" if len(target.clusters) > most else ""
    blocks = [
        *_verdict(target),
        doc.Paragraph(_sizes(target) + some, "muted"),
        doc.Table(header, rows, (3,)),
    ]
    groups = target.groups
    rows = [(f"{g.stability:.2f}", ", ".join(label(f, 30) for f in g.foils)) for g in groups[:most]]
    header = "stability", f"tight groups ({len(rows)} of {len(groups):,})"
    tight = [doc.Table(header, rows, (1,))] if groups else []
    return [doc.Section(_title(target), blocks), *tight, _checks(target)]


def _inside(cluster: Cluster) -> tuple[list[doc.Section], list[doc.Section]]:
    """The words that a cluster relies on, and its examples."""
    cues = {"Relies most on": cluster.relies_on, "More than other foils do": cluster.set_apart_by}
    tables = [doc.Section(title, [_cues(words)]) for title, words in cues.items()]
    return tables, list(map(example, cluster.examples))


def _cues(cues: Sequence[Cue]) -> doc.Table:
    rows = [(label(c.text, 24), str(c.count), f"{c.score:+.2f}", f"{c.usual:+.2f}") for c in cues]
    return doc.Table(("word", "times", "score", "all foils"), rows)


def _map(target: Target) -> dict[str, Any]:
    """What the page's script draws and searches."""
    numbers = {foil: n for n, cluster in enumerate(target.clusters) for foil in cluster.foils}
    rows = {foil: n for n, foil in enumerate(target.foils)}
    return {
        "groups": [[rows[f] for f in g.foils] for g in target.groups],
        "foils": [label(foil) for foil in target.foils],
        "clusters": [numbers[foil] for foil in target.foils],
        "centres": [target.foils.index(cluster.foils[0]) for cluster in target.clusters],
        "points": target.points.tolist(),
        "neighbours": target.neighbours,
    }


def _rows(report: ClusterReport) -> list[dict[str, object]]:
    groups = {
        (target.fact, foil): number
        for target in report.targets
        for number, group in enumerate(target.groups, 1)
        for foil in group.foils
    }
    columns = "fact", "foil", "cluster", "rank", "stability", "tightness"
    rows = (
        (target.fact, foil, number, rank, cluster.stability, cluster.tightness)
        for target in report.targets
        for number, cluster in enumerate(target.clusters, 1)
        for rank, foil in enumerate(cluster.foils, 1)
    )
    return [dict(zip(columns, row, strict=True), group=groups.get(row[:2])) for row in rows]


register(ClusterReport, _document, frame=_rows)
