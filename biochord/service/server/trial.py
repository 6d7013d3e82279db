"""The page of `biochord try`. Only it shows scores, and so it answers only its own local origin."""

import math
from pathlib import Path
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biochord.service.guards import Policy, checked_id
from biochord.service.server.app import SENTENCES, STATIC, explain_errors
from biochord.service.server.gate import Limits, paced
from biochord.service.server.prompts import fresh_prompt
from biochord.service.server.running import configure
from biochord.service.server.trial_stores import FAR, SENSORS, TrialStores
from biochord.service.server.uploads import Upload

# Windows takes a file's type from its registry, which is often wrong about scripts.
_FILES = {
    "": ("try.html", "text/html"),
    "try.css": ("try.css", "text/css"),
    "try.js": ("try.js", "text/javascript"),
    "biochord.js": ("biochord.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _OnlyItself:
    """Middleware that refuses other sites' pages, also under a name that they point at loopback."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        self._app, self._limits = app, limits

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

        await self._app(scope, paced(scope, receive, self._limits), sending)


def page_server(folder: Path) -> uvicorn.Server:
    """The page under uvicorn. It takes no key, so run it on loopback alone."""
    stores, limits = TrialStores(folder), Limits()
    return uvicorn.Server(configure(_page(stores, limits), limits, ws="none", log_level="warning"))


def _page(stores: TrialStores, limits: Limits) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(_OnlyItself, limits=limits)
    explain_errors(app)

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return {"people": stores.people(), "far": FAR, "folder": str(stores.folder)}

    @app.get("/api/prompt")
    def prompt(purpose: Literal["enroll", "verify"]) -> dict[str, str]:
        return {source: fresh_prompt(SENTENCES[purpose]) for source in ("keystroke", "voice")}

    @app.post("/api/enroll")
    async def enroll(person: str, request: Request) -> dict[str, Any]:
        return await run_in_threadpool(_enroll, stores, person, await Upload.of(request), limits)

    @app.post("/api/verify")
    async def verify(person: str, request: Request) -> dict[str, Any]:
        return await run_in_threadpool(_verify, stores, person, await Upload.of(request), limits)

    @app.post("/api/unlock")
    def unlock(person: str) -> None:
        stores.unlock(checked_id(person))

    @app.post("/api/erase")
    def erase(person: str) -> None:
        stores.erase(checked_id(person))

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        if name not in _FILES:
            return Response(status_code=404)
        return FileResponse(STATIC / _FILES[name][0], media_type=_FILES[name][1])

    return app


def _enroll(stores: TrialStores, person: str, form: Upload, limits: Limits) -> dict[str, Any]:
    faults = stores.enroll(person := checked_id(person), form.read(SENSORS, Policy(), limits))
    return {"outcome": "unusable" if faults else "enrolled", "faults": faults, "person": person}


def _verify(stores: TrialStores, person: str, form: Upload, limits: Limits) -> dict[str, Any]:
    decision = stores.verify(checked_id(person), form.read(SENSORS, Policy(), limits))
    held = "locked" if decision.locked else "replay" if decision.replay else None
    return {
        "outcome": held or decision.outcome,
        "reason": decision.reason,
        "faults": {label: part.reason for label, part in decision.evidence.items() if part.reason},
        "fused": _scored(decision),
        "evidence": {label: _scored(part) for label, part in decision.evidence.items()},
    }


def _scored(part: Any) -> dict[str, float] | None:
    scored = {"score": float(part.score), "threshold": float(part.threshold)}
    return scored if all(map(math.isfinite, scored.values())) else None
