"""The application, with the routes that decide."""

import asyncio
import logging
import math
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool

from biochord import __version__
from biochord.decision import Outcome
from biochord.errors import (
    AlreadyEnrolledError,
    InputError,
    StoreError,
    UnknownPersonError,
    UnusableError,
)
from biochord.service.api_keys import ApiKeys, fingerprint
from biochord.service.guards import Caller, checked_name
from biochord.service.people.attempt import GuardedDecision
from biochord.service.server import administration, prompts, streams
from biochord.service.server.gate import CLIENT_SCRIPT, JWKS, Gate, Limits
from biochord.service.server.grants import Grants
from biochord.service.server.messages import Answer, IssuedToken, TokenRequest
from biochord.service.server.telemetry import Metrics, Telemetry
from biochord.service.server.tokens import Token, Tokens
from biochord.service.server.uploads import Claim, Upload
from biochord.service.store import Store
from biochord.service.streams.monitor import GuardedMonitor
from biochord.signals import Sample

STATIC = Path(__file__).with_name("static")
SENTENCES = {"enroll": 6, "verify": 3}
"""Of a fresh prompt, each of about 55 keys."""

# Enough to cover waits for the database. More threads would only take memory and share one core.
_DECIDING_AT_ONCE = 4
_STATUS = {AlreadyEnrolledError: 409, UnknownPersonError: 404, UnusableError: 422, InputError: 400}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": Answer},
    423: {"model": Answer, "description": "Locked until an administrator unlocks."},
    429: {"model": Answer, "description": "Wait, as Retry-After says."},
}
_DESCRIPTION = """Biometric verification that ends in a signed grant for one person and one device.

For continuous authentication, open a WebSocket at `/people/{person}/stream?device=NAME` and send
`{"ecg": {"data": [...], "rate": 500, "unit": "mV"}}`. Each message is answered with `state`."""


def create_app(
    store: Store,
    *,
    limits: Limits | None = None,
    signing_key: Path | None = None,
    origins: Sequence[str] = (),
) -> FastAPI:
    """The ASGI application of a store.

    Args:
        store: It must have an API key; see `ApiKeys`.
        limits: Other limits than the default ones.
        signing_key: A file for the key that signs grants. By default it is kept in the store.
        origins: The sites whose pages may send samples, such as "https://example.org".
    """
    keys, tokens, limits, metrics = ApiKeys(store), Tokens(store), limits or Limits(), Metrics()
    if not keys.clients():
        raise InputError(
            "The server needs an API key. Make one with: "
            f"biochord api-key NAME --admin --store {store.path}"
        )
    allowed = [_checked_origin(origin) for origin in origins]
    grants = Grants(signing_key or store.database)
    app = FastAPI(title="biochord", version=__version__, description=_DESCRIPTION, redoc_url=None)
    app.add_middleware(Gate, keys=keys, tokens=tokens, limits=limits, origins=allowed)
    app.add_middleware(Telemetry, metrics=metrics)
    explain_errors(app)

    # The gate has checked the key or the token by now. This puts it in the OpenAPI pages.
    keyed = [Depends(HTTPBearer())]
    claims = _Claims(store, grants, limits, metrics, CapacityLimiter(_DECIDING_AT_ONCE))
    app.include_router(_with_a_key(claims, tokens), dependencies=keyed)
    app.include_router(_with_a_token(claims), dependencies=keyed)
    app.include_router(administration.routes(store, limits), dependencies=keyed)
    app.include_router(_for_anyone(keys, grants))

    @app.websocket("/people/{person}/stream")
    async def stream(socket: WebSocket, person: str, device: str = "", visitor: str = "") -> None:
        claim = _allowed_by(socket.scope, person, device=device, visitor=visitor)
        await claims.follow(socket, claim, tokens)

    @app.websocket("/stream")
    async def stream_with_token(socket: WebSocket) -> None:
        await claims.follow(socket, socket.scope["token"], tokens)

    return app


def explain_errors(app: FastAPI) -> None:
    """Answer a bad call with its cause as `detail`, and a crash with nothing of it."""
    for kind in (*_STATUS, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(Exception, _fail)


@dataclass(frozen=True)
class _Claims:
    """Decides for keys and tokens alike: a key's request is a token that is used on the spot."""

    store: Store
    grants: Grants
    limits: Limits
    metrics: Metrics
    turns: CapacityLimiter

    def read(self, form: Upload, token: Token) -> list[Sample]:
        samples = form.read(*self.store.terms, self.limits)
        if token.prompt:
            prompts.check_followed(token.prompt, samples)
        return samples

    async def verify(self, form: Upload, token: Token) -> Response:
        decision, began = await to_thread.run_sync(self._decide, form, token, limiter=self.turns)
        await asyncio.sleep((began - time.monotonic()) % self.limits.answer)
        answer, status, headers = Answer(outcome="try-again", reason=decision.reason), 200, {}
        if decision.accepted:
            grant = self.grants.issue(decision.person, token.device, self.limits.grant, token.nonce)
            answer = Answer(outcome="accept", grant=grant)
        elif decision.outcome == Outcome.UNUSABLE:
            answer.needs = decision.needs
        elif math.isinf(decision.wait):
            status = 423
        elif seconds := math.ceil(decision.wait):
            status, answer.retry_after, headers = 429, seconds, {"Retry-After": str(seconds)}
        else:
            answer = Answer(outcome="reject")
        self.metrics.decisions.labels(answer.outcome).inc()
        return JSONResponse(answer.model_dump(exclude_none=True), status, headers)

    def enroll(self, form: Upload, token: Token) -> Response:
        samples = self.read(form, token)
        self.store.enroll(
            token.person, samples, overwrite=token.overwrite, add=token.add, client=token.client
        )
        return JSONResponse({"enrolled": token.person}, 201)

    async def follow(self, socket: WebSocket, token: Token, tokens: Tokens) -> None:
        def start() -> GuardedMonitor:
            if token.purpose != "verify":
                raise InputError("A stream verifies. Post an enrolment to /sample.")
            checked_name(token.device, "?device=")
            return self.store.monitor(token.person, client=token.client, visitor=token.visitor)

        def grant(person: str) -> str:
            return self.grants.issue(person, token.device, self.limits.stream_grant, token.nonce)

        terms = streams.Terms(start, grant, lambda: tokens.backed(token), self.limits, token.prompt)
        await streams.follow(socket, terms)

    def _decide(self, form: Upload, token: Token) -> tuple[GuardedDecision, float]:
        """The decision, and when the store began on it."""
        try:
            samples = self.read(form, token)
        except UnusableError as error:
            refused = GuardedDecision(Outcome.UNUSABLE, str(error), needs=["keystroke"])
            return refused, time.monotonic()
        began, client = time.monotonic(), token.client
        return self.store.verify(token.person, samples, client=client, visitor=token.visitor), began


def _allowed_by(scope: Any, person: str, purpose: str = "verify", **terms: Any) -> Token:
    return Token(person, purpose, scope["client_key"].name, fingerprint(scope["api_key"]), **terms)


def _with_a_key(claims: _Claims, tokens: Tokens) -> APIRouter:
    router = APIRouter(tags=["any key"])

    @router.post("/people/{person}/verify", responses=_ANSWERS, openapi_extra=Claim.documented())
    async def verify(person: str, request: Request) -> Response:
        """Decide a claim. An unknown id, a wrong person and a replay get the same answer."""
        form = await Claim.of(request)
        claim = _allowed_by(request.scope, person, device=form.device, visitor=form.visitor)
        return await claims.verify(form, claim)

    @router.post("/people/{person}/tokens", status_code=201)
    async def token(person: str, asked: TokenRequest, request: Request) -> IssuedToken:
        """A token with which a browser can send one sample. To enrol, it takes an administrator."""
        if asked.purpose == "enroll":
            await administration.administrator(request)
        client = Caller.checked(request.scope["client_key"].name, asked.visitor).client
        terms: dict[str, Any] = asked.model_dump() | {
            "device": checked_name(asked.device or client, "device"),
            "nonce": asked.nonce or secrets.token_urlsafe(16),
            "prompt": await run_in_threadpool(_prompt, asked, claims.store),
            "expires": time.time() + claims.limits.token,
        }
        issued = _allowed_by(request.scope, person, **terms)
        return IssuedToken(
            token=await run_in_threadpool(tokens.issue, issued),
            nonce=issued.nonce,
            prompt=issued.prompt or None,
            expires_in=claims.limits.token,
        )

    @router.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(claims.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return router


def _with_a_token(claims: _Claims) -> APIRouter:
    router = APIRouter(tags=["a token"])

    @router.post("/sample", responses=_ANSWERS, openapi_extra=Upload.documented())
    async def sample(request: Request) -> Response:
        """Enrol or verify, as the token says. Whatever the answer, the token is used up."""
        form, token = await Upload.of(request), request.scope["token"]
        if token.purpose == "enroll":
            return await to_thread.run_sync(claims.enroll, form, token, limiter=claims.turns)
        return await claims.verify(form, token)

    return router


def _for_anyone(keys: ApiKeys, grants: Grants) -> APIRouter:
    router = APIRouter(tags=["no key"])

    @router.get("/health", responses={503: {"description": "It cannot."}})
    def health() -> Response:
        """Whether the store can be read."""
        try:
            keys.clients()
        except StoreError as error:
            logging.getLogger("uvicorn.error").error("%s", error)
            return JSONResponse({"status": "The store cannot be read."}, 503)
        return JSONResponse({"status": "ok"})

    @router.get("/public-key", response_class=PlainTextResponse)
    async def public_key() -> str:
        """The key with which devices check grants, as PEM."""
        return grants.public_key

    @router.get(JWKS)
    async def jwks() -> dict[str, Any]:
        """The same key, as a JSON Web Key Set."""
        return grants.jwks

    @router.get(CLIENT_SCRIPT, response_class=FileResponse)
    async def client() -> Response:
        """The JavaScript client, as a module."""
        return FileResponse(STATIC / "biochord.js", media_type="text/javascript")

    return router


def _prompt(asked: TokenRequest, store: Store) -> str:
    if asked.prompt is False:
        return ""
    if "keystroke" not in store.sources:
        raise InputError("A prompt is for typing, which this store does not read.")
    if asked.prompt is True:
        return prompts.fresh_prompt(SENTENCES[asked.purpose])
    return prompts.checked_prompt(asked.prompt)


def _checked_origin(origin: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", origin):
        raise InputError(f"An origin is like https://example.org, with no * or path: {origin!r}.")
    # As browsers write it.
    return re.sub(r"^(https:.*):443$|^(http:.*):80$", r"\1\2", origin.lower().rstrip("/"))


def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # The usual answer would send the input back, and fails on a file.
        found = [f"{_field(fault['loc']):.40}: {fault['msg']}." for fault in error.errors()[:5]]
        return JSONResponse({"detail": " ".join(found)}, 400)
    status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
    return JSONResponse({"detail": str(error)}, status)


def _field(place: Sequence[object]) -> str:
    return str(place[1] if len(place) > 1 and place[0] in ("body", "query") else place[0])


def _fail(_: Request, __: Exception) -> JSONResponse:
    return JSONResponse({"detail": "The server failed. Its log says why."}, 500)
