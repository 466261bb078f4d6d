"""The study's server. A link's secret follows a "#", so that no log or referrer holds it."""

import logging
from importlib import resources
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from rather.features.study.result import Study, Trial
from rather.features.study.store import Conflict, Store, Unavailable
from rather.hosting import new_app
from rather.render.document import Passage, TextRun
from rather.render.formatting import label, printable
from rather.render.highlight import highlights
from rather.render.pages import stylesheet

_FILES = {
    "": ("index.html", "text/html"),
    "study.css": ("study.css", "text/css"),
    "study.js": ("study.js", "text/javascript"),
}
_NAMES = {"text": "Input", "text_pair": "Second input", "prefix": "Output so far"}


class Reply(BaseModel):
    """`choice` 0 is the first word. `seconds` is by the participant's own clock."""

    model_config = ConfigDict(strict=True, extra="forbid")

    trial: int
    choice: int = Field(ge=0, le=1)
    useful: bool | None = None
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)


def study_app(store: Store) -> FastAPI:
    app, study = new_app("rather study"), store.study
    static = resources.files(__package__) / "static"
    files = {path: ((static / n).read_text("utf-8"), kind) for path, (n, kind) in _FILES.items()}
    files["rather.css"] = stylesheet(), "text/css"

    async def participant(x_link: Annotated[str, Header()] = "") -> int:
        if x_link not in store.participants:
            raise HTTPException(403, "This link is not valid. Check that you have all of it.")
        return store.participants[x_link]

    @app.get("/api/trial")
    def current(who: Annotated[int, Depends(participant)]) -> dict[str, Any]:
        """The first unanswered trial. No later one can be had."""
        schedule, done = study.schedules[who - 1], store.answered(who)
        trial = shown(study, schedule[done]) if done < len(schedule) else None
        return {"answered": done, "total": len(schedule), "trial": trial}

    @app.post("/api/response")
    def respond(reply: Reply, who: Annotated[int, Depends(participant)]) -> dict[str, Any]:
        """The answer is told only once the response is on the disk."""
        try:
            store.record(who, reply.trial, reply.choice, reply.useful, reply.seconds)
        except Conflict as error:
            raise HTTPException(409, str(error)) from None
        answer = study.answer(study.schedules[who - 1][reply.trial - 1])
        return {"correct": reply.choice == answer, "preferred": answer}

    @app.exception_handler(Unavailable)
    async def unavailable(request: object, error: Unavailable) -> Response:
        # The details name a path, and are for whoever runs the study.
        logging.getLogger(__name__).error("%s", error)
        return JSONResponse({"error": "The server cannot save answers just now."}, 503)

    @app.get("/")
    @app.get("/{name}")
    async def file(request: Request) -> Response:
        if (asset := files.get(request.path_params.get("name", ""))) is None:
            raise HTTPException(404, "There is no such page.")
        return Response(asset[0], media_type=asset[1])

    return app


def shown(study: Study, trial: Trial) -> dict[str, Any]:
    """No item number, margin, raw score or method, and no sign unless it is drawn."""
    explanation, context = study.explanation(trial), study.items[trial.item].context
    signed = explanation is not None and explanation.settings.signed and study.display == "signed"

    def piece(run: TextRun) -> dict[str, Any]:
        if not run.score:
            return {"text": run.text}
        sign = -1 if signed and run.tone == "foil" else 1
        # Adding zero turns -0.0, a sign that no colour shows, into 0.0.
        return {"text": run.text, "strength": round(sign * run.strength, 2) + 0.0}

    if explanation:
        passages, legend = (
            highlights(explanation, blind=True).passages,
            {"signed": signed, "contrastive": explanation.settings.contrastive},
        )
    else:
        legend = None
        passages = tuple(
            Passage(label(segment.name, 24), (TextRun(printable(segment.text)),))
            for segment in context.segments
        )
    names = [_NAMES.get(s.name) or label(s.name, 24) for s in context.segments]
    texts = [[piece(run) for run in passage.runs] for passage in passages]

    # A writer's next word follows its prefix, a plain prompt, or else starts its output.
    gap = (context.model.continues or context.model.translates) and bool(context.fact_ids)
    last = context.segments[-1].name
    if gap and last != "prefix" and (last != "text" or context.model.translates):
        names, texts = [*names, "Output"], [*texts, []]
    return {
        "passages": [
            {"name": name if len(names) > 1 else "", "pieces": pieces}
            for name, pieces in zip(names, texts, strict=True)
        ],
        "gap": gap,
        "words": [printable(word) for word in study.words(trial)],
        "legend": legend,
    }
