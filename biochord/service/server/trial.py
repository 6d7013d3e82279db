"""The page of `biochord try`. Only it shows scores, and so it answers only its own local origin."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biochord.decision import Cause, Outcome
from biochord.errors import InputError, UnusableError, printable
from biochord.modalities.voice.words import recogniser_installed
from biochord.service.guards import LONGEST_NAME, Policy, checked_id
from biochord.service.server import prompts
from biochord.service.server.app import SENTENCES, STATIC, explain_errors
from biochord.service.server.gate import ERRORS, Limits, paced
from biochord.service.server.running import configure
from biochord.service.server.trial_store import FAR, SENSORS, TrialStore
from biochord.service.server.uploads import Upload
from biochord.signals import Sample
from biochord.starters import starter

_LIMITS = Limits()
# Sentences to type and to say: to enrol, in each piece of a try, and to add to too little.
_SENTENCES = {"enroll": (SENTENCES["enroll"], 9), "verify": (SENTENCES["piece"], 2), "more": (3, 4)}
# Invisible marks that come with a name which is copied from a page or a message.
_PASTED_ALONG = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_REDO = "That recording could not be used. Make it again."
_NO_ECG = "That file holds no ECG that can be used. Choose one lead's export, as CSV or EDF."
# Windows takes a file's type from its registry, which is often wrong about scripts.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _RecordAgain(Exception):
    """Advice by sensor. What was only too little is kept by the page, and added to."""

    def answer(self) -> Response:
        faults = {
            sensor: {"message": why or _REDO, "keep": getattr(why, "cause", 0) == Cause.TOO_LITTLE}
            for sensor, why in self.args[0].items()
        }
        return JSONResponse({"outcome": "unusable", "faults": faults})


class _OnlyItself:
    """Middleware that refuses other sites' pages, also under a name that they point at loopback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        own = f"http://{headers.get('host')}"
        local = headers.get("host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if not local or headers.get("origin", own) != own or (foreign and scope["path"] != "/"):
            refusal = JSONResponse({"detail": "Only this machine's own page may ask."}, 403)
            return await refusal(scope, receive, send)

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, paced(scope, receive, _LIMITS), sending)


def _read(form: Annotated[Upload, Depends(Upload.of)], sensors: str) -> list[Sample]:
    """The samples. `sensors` names each file's, so that no file is dropped unnoticed."""
    samples: list[Sample] = []
    named = list(zip(form.files, sensors.split(","), strict=False))
    for sensor in SENSORS:
        if not (files := [file for file, name in named if name == sensor]):
            continue
        try:
            found = form.model_copy(update={"files": files}).read([sensor], Policy(), _LIMITS)
            if not any(found):
                raise InputError(f"The files hold no {sensor}.")
            if sensor == "ecg":
                starter(sensor, far=FAR).observe(found)  # This refuses several leads.
        except InputError as error:
            ERRORS.warning("%s", printable(str(error)))
            raise _RecordAgain({sensor: _NO_ECG if sensor == "ecg" else ""}) from None
        samples += filter(None, found)
    return samples


_Samples = Annotated[list[Sample], Depends(_read)]


def page_server(folder: Path, encoder: str | None = None) -> uvicorn.Server:
    """The page under uvicorn. It takes no key, so run it on loopback alone."""
    app = _page(TrialStore(folder, encoder))
    return uvicorn.Server(configure(app, _LIMITS, ws="none", log_level="warning"))


def _page(trial: TrialStore) -> FastAPI:
    """The page shows the `detail` of a 404 or 409, so those are worded for visitors."""
    app, store = FastAPI(openapi_url=None), trial.store
    app.add_middleware(_OnlyItself)
    explain_errors(app)
    app.exception_handler(_RecordAgain)(lambda _, error: error.answer())

    def enrolled(person: str) -> str:
        if person not in store:
            raise HTTPException(404, f"{person} is no longer enrolled.")
        return checked_id(person)

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return {
            "people": [trial.standing(person) for person in store.people],
            "far": FAR,
            "most_pieces": store.authenticator.most_pieces,
            "folder": str(trial.folder),
            "encoder": trial.encoder,
            "recogniser": recogniser_installed(),
        }

    @app.get("/api/name")
    def new_name(person: str) -> dict[str, str]:
        try:
            person = checked_id(_PASTED_ALONG.sub("", person))
        except InputError:
            advice = f"Give a name of 1 to {LONGEST_NAME} letters, spaces, signs or emoji."
            raise HTTPException(409, advice) from None
        if person in store:
            raise HTTPException(409, f"{person} is enrolled already. Sign in, or use another name.")
        return {"person": person}

    @app.get("/api/person")
    def standing(person: str) -> dict[str, Any]:
        return trial.standing(enrolled(person))

    @app.get("/api/prompt")
    def prompt(purpose: Literal["enroll", "verify", "more"]) -> dict[str, str]:
        typed, spoken = _SENTENCES[purpose]
        return {"keystroke": prompts.fresh_prompt(typed), "voice": prompts.fresh_prompt(spoken)}

    @app.post("/api/enroll")
    def enroll(person: str, samples: _Samples) -> dict[str, Any]:
        sensors = [sensor for sensor in SENSORS if any(sensor in one for one in samples)]
        if faults := trial.enroll(new_name(person)["person"], sensors, samples):
            raise _RecordAgain(faults)
        return {"outcome": "enrolled", "sensors": sensors}

    @app.post("/api/verify")
    def verify(
        person: str, samples: _Samples, attempt: str = "", typed: str = "", said: str = ""
    ) -> dict[str, Any]:
        """Any text may be typed, but only `typed` is learned from. Speech must be any `said`."""
        person = enrolled(person)
        try:
            if said:
                prompts.check_spoken(said, samples)
        except UnusableError as error:
            raise _RecordAgain({"voice": str(error)}) from None
        # Nobody has further ECG files at hand, so an ECG alone is decided at once.
        extend, prompted = any(set(sample) != {"ecg"} for sample in samples), False
        with suppress(UnusableError, InputError):
            samples, prompted = prompts.check_followed(prompts.checked_prompt(typed), samples), True
        try:
            decision = store.verify(
                person, samples, extend=extend, attempt=attempt or None, prompted=prompted
            )
        except InputError:
            if attempt:
                return {"outcome": "expired", "person": person}
            raise
        if decision.outcome == Outcome.UNUSABLE:
            raise _RecordAgain({label: decision.evidence[label].reason for label in decision.needs})
        told = {name: getattr(decision, name) for name in ("outcome", "cause", "attempt")}
        parts = {label: _scored(part) for label, part in decision.evidence.items()}
        return trial.standing(person) | told | {"fused": _scored(decision), "evidence": parts}

    @app.post("/api/confirm")
    def confirm(person: str, attempt: str) -> dict[str, Any]:
        try:
            return {"learned": store.confirm(enrolled(person), attempt)} | trial.standing(person)
        except InputError:
            raise HTTPException(409, "That try is too old to confirm. Sign in again.") from None

    @app.post("/api/revert")
    def revert(person: str, attempt: str) -> None:
        store.revert(enrolled(person), attempt=attempt)

    @app.post("/api/unlock")
    def unlock(person: str) -> None:
        store.unlock(enrolled(person))

    @app.post("/api/erase")
    def erase(person: str) -> None:
        store.erase(enrolled(person))

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        if name not in ("", "try.css", "try.js", "biochord.js"):
            return Response(status_code=404)
        path = STATIC / (name or "try.html")
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])

    return app


def _scored(part: Any) -> dict[str, float] | None:
    scored = {"score": float(part.score), "threshold": float(part.threshold)}
    return scored if all(map(math.isfinite, scored.values())) else None
