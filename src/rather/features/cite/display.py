"""The display of a citation. On a page, picking a claim lights its sources."""

from dataclasses import replace

from rather.core.citation import Citation, Claim
from rather.core.explanation import Explanation
from rather.render import document as doc
from rather.render import register, wording
from rather.render.formatting import counted, label, number
from rather.render.highlight import highlights
from rather.render.pages import template
from rather.render.palette import Tone

_LISTED = 3
# A source is listed if its score is at least this share of the best one's.
_WORTH = 0.1


def _document(citation: Citation) -> doc.Document:
    picks = panes(citation)
    sections = [doc.Section(name, blocks[:-2]) for name, blocks in picks]
    return doc.Document(
        title(citation),
        [
            *opening(citation),
            doc.Interactive(lambda: template("claims.html", __package__, panes=picks), sections),
            doc.Notes(notes(citation)),
            doc.Provenance(_provenance(citation)),
        ],
    )


def panes(citation: Citation) -> list[tuple[doc.Phrase, list[doc.Block]]]:
    """For the whole answer and then each claim: its name, and its sources."""
    parts = [None, *citation.claims] if citation.claims[1:] else [None]
    return [(_name(citation, each), _pane(citation, each)) for each in parts]


def _figure(citation: Citation) -> doc.Document:
    blocks = [*opening(citation), *_pane(citation, None), doc.Provenance(_provenance(citation))]
    return doc.Document(title(citation), blocks)


def title(citation: Citation) -> doc.Phrase:
    answer = wording.quoted(citation.answer, "fact", 120)
    if citation.foil is None:
        return ("Where did ", answer, " come from?")
    return ("Why ", answer, " rather than ", wording.quoted(citation.foil, "foil", 120), "?")


def opening(citation: Citation) -> list[doc.Block]:
    stats = doc.noted(
        **{
            "log-probability": number(citation.log_probability),
            "margin": "" if citation.margin is None else number(citation.margin),
            "fall without the top three": number(citation.drop),
        }
    )
    said: list[doc.Block] = [doc.Paragraph(("Question: ", doc.Words(citation.question)))]
    if citation.foil_raised is False:
        cause = "No document raises the foil: it was not retrieved, or the model does not use it."
        said.append(doc.Paragraph(cause, "strong"))
    return [*said, doc.Stats(stats), doc.Warnings(citation.warnings)]


def _name(citation: Citation, claim: Claim | None) -> doc.Phrase:
    if claim is None:
        return ("The whole answer" if citation.claims[1:] else "Sources",)
    return (doc.Words(claim.text), "" if claim.supported else " [unsupported]")


def _pane(citation: Citation, claim: Claim | None) -> list[doc.Block]:
    """Its last two blocks are the coloured documents and their legend."""
    explanation = citation.explanation(claim)
    claims = [claim] if claim else citation.claims
    blocks: list[doc.Block] = []
    if not any(each.supported for each in claims):
        lost = number(sum(each.support for each in claims))
        said = f"No document supports this: deleting them all costs it only {lost}."
        blocks.append(doc.Paragraph(said, "strong"))
    # Unsupported, the best scores are only noise, and listing them would name a source.
    if explanation.settings.contrastive or any(each.supported for each in claims):
        blocks.append(_sources(explanation))
    against = "for the foil" if explanation.settings.contrastive else "against it"
    meanings: dict[Tone, doc.Line] = {"fact": "for the answer", "foil": against}
    if not isinstance(blocks[-1], doc.Table):
        explanation, meanings = replace(explanation, scores=0 * explanation.scores), {}
    passages = highlights(explanation, blind=True).passages
    return [*blocks, doc.Legend(meanings), doc.ColouredText(passages)]


def _sources(explanation: Explanation) -> doc.Table:
    ranked, scale = explanation.top(len(explanation.units)), abs(explanation.scores).max()
    listed = [each for each in ranked[:_LISTED] if each.score > _WORTH * scale]
    if explanation.settings.contrastive:
        listed += [each for each in ranked[-_LISTED:] if each.score < -_WORTH * scale]
    rows = [
        (
            (doc.Words(number(score, scale), "fact" if score > 0 else "foil"),),
            label(explanation.segments[unit.segment].name, 30),
            label(unit.text, 300),
        )
        for unit, score in listed
    ]
    return doc.Table(("score", "document", "text"), rows, (1, 2))


def notes(citation: Citation) -> list[doc.Note]:
    scores = "A score is the unit's mean effect, with other units missing at random."
    if citation.estimated:
        scores = f"Estimates from {counted(citation.passes, 'prompt')}. {scores}"
    found = doc.noted(Answer="The model wrote it." if citation.generated else "", Scores=scores)
    if screened := sum(citation.screened):
        some = f"{screened:,} of {counted(len(citation.units), 'unit')}"
        found.append(doc.Note("Screened", f"{some} score 0 untested: their passages did little."))
    return found + wording.noise_named(citation.noise)


def _provenance(citation: Citation) -> list[doc.Note]:
    unit = "document" if citation.settings.unit == "message" else citation.settings.unit
    return wording.model_named(citation.model) + doc.named(
        unit=unit, budget=citation.settings.budget
    )


def _rows(citation: Citation) -> dict[str, object]:
    columns = {
        name: [getattr(u, name) for u in citation.units]
        for name in ("text", "segment", "start", "end")
    }
    claims = {f"claim {n}": claim.scores for n, claim in enumerate(citation.claims)}
    return {**columns, "score": citation.scores, "screened": citation.screened, **claims}


register(Citation, _document, figure=_figure, frame=_rows)
