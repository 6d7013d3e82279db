"""The application and its routes."""

import asyncio
import math
import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import fastapi
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field, StrictBool
from starlette.concurrency import run_in_threadpool

from biochord import __version__, errors
from biochord.errors import AlreadyEnrolledError, InputError, UnknownPersonError, UnusableError
from biochord.service.api_keys import ApiKeys, Token, Tokens, fingerprint
from biochord.service.guards import LONGEST_NAME, Caller, checked_name
from biochord.service.people.tries import NewAttempt
from biochord.service.server import gate, prompts
from biochord.service.server.claims import Answer, Claims
from biochord.service.server.gate import ERRORS, Gate, Limits, Metrics, Telemetry
from biochord.service.server.grants import Grants
from biochord.service.server.uploads import Claim, Enrolling, Upload
from biochord.service.store import Store

STATIC = Path(__file__).with_name("static")
SENTENCES = {"enroll": 10, "verify": 3, "piece": 1}
"""How many sentences a fresh prompt has. Each takes about 55 keys."""

# The least time between two writes for /health.
_PROBE_SECONDS = 0.2
_STATUS = {AlreadyEnrolledError: 409, UnknownPersonError: 404, UnusableError: 422, InputError: 400}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {"model": Answer},
    423: {"model": Answer, "description": "Locked until an administrator unlocks."},
    429: {"model": Answer, "description": "Wait, as Retry-After says."},
}
_DESCRIPTION = """Biometric verification that ends in a signed grant for one person and one device.

For continuous authentication, open a WebSocket at `/people/{person}/stream?device=NAME` and send
`{"ecg": {"data": [...], "rate": 500, "unit": "mV"}}`. Each message is answered with `state`."""

_Name = Annotated[str, Field(max_length=LONGEST_NAME)]


class TokenRequest(BaseModel, extra="forbid"):
    """What a site's back end allows a browser to do, once."""

    purpose: Literal["enroll", "verify"]
    device: _Name = Field(default="", description="The grant's `aud`; by default the key's name.")
    nonce: _Name = Field(default="", description="The grant carries it. By default it is random.")
    visitor: _Name = Field(default="", description="Failures then slow them, and not the site.")
    prompt: StrictBool | Annotated[str, Field(max_length=1000)] = Field(
        default=False, description="A text that the typing must follow, or true for a fresh one."
    )
    spoken_prompt: StrictBool | Annotated[str, Field(max_length=500)] = Field(
        default=False, description="English words that the speech must say, or true for fresh ones."
    )
    overwrite: bool = False
    add: bool = False
    extend: bool = Field(default=False, description='Answer "more" instead of rejecting early.')
    attempt: _Name = Field(default="", description="The open try that this token continues.")
    tries_left: bool = Field(default=False, description="Another factor has passed, so tell it.")


class IssuedToken(BaseModel):
    """The browser gets `token` and the prompts. The site keeps `nonce`, to find in the grant.

    The site also keeps `attempt`, so it need not trust a page for the try that it confirms.
    `tries_left`, `retry_after` and `locked` say how the id stands before this try.
    """

    token: str
    nonce: str
    prompt: str | None
    spoken_prompt: str | None
    expires_in: int
    attempt: str | None
    tries_left: int
    retry_after: int | None
    locked: bool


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
        signing_key: A file whose key replaces the one with which the store signs grants.
        origins: The sites whose pages may send samples, such as "https://example.org".
    """
    keys, tokens, limits, metrics = ApiKeys(store), Tokens(store), limits or Limits(), Metrics()
    if not keys.clients():
        raise InputError(
            "The server needs an API key. Make one with: "
            f"biochord api-key NAME --admin --store {store.path}"
        )
    allowed = [_checked_origin(origin) for origin in origins]
    grants = Grants(store.database, signing_key)
    app = FastAPI(title="biochord", version=__version__, description=_DESCRIPTION, redoc_url=None)
    app.add_middleware(Gate, keys=keys, tokens=tokens, limits=limits, origins=allowed)
    app.add_middleware(Telemetry, metrics=metrics)
    explain_errors(app)

    # The gate has checked the key or the token by now. This puts it in the OpenAPI pages.
    keyed = [Depends(HTTPBearer())]
    claims = Claims(store, tokens, grants, limits, metrics)
    app.include_router(_with_a_key(store, claims), dependencies=keyed)
    app.include_router(_for_administrators(store, claims), dependencies=keyed)
    app.include_router(_for_anyone(store, grants))

    described: dict[str, Any] = {"responses": _ANSWERS, "openapi_extra": Upload.documented()}

    @app.post("/sample", tags=["a token"], dependencies=keyed, **described)
    async def sample(request: Request) -> Response:
        """Enrol or verify, as the token says. Whatever the answer, the token is used up."""
        return await claims.answer(await Upload.of(request), request.scope["token"])

    @app.websocket("/people/{person}/stream")
    async def stream(socket: WebSocket, person: str, device: str = "", visitor: str = "") -> None:
        claim = _allowed_by(socket.scope, person, device=device, visitor=visitor)
        await claims.follow(socket, claim)

    @app.websocket("/stream")
    async def stream_with_token(socket: WebSocket) -> None:
        await claims.follow(socket, socket.scope["token"])

    return app


def explain_errors(app: FastAPI) -> None:
    """Answer a bad call with its cause as `detail`, and a crash with nothing of it."""
    for kind in (*_STATUS, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(Exception, gate.failed)


def _allowed_by(scope: Any, person: str, purpose: str = "verify", **terms: Any) -> Token:
    return Token(person, purpose, scope["client_key"].name, fingerprint(scope["api_key"]), **terms)


def _with_a_key(store: Store, claims: Claims) -> APIRouter:
    router = APIRouter(tags=["any key"])

    @router.post("/people/{person}/verify", responses=_ANSWERS, openapi_extra=Claim.documented())
    async def verify(person: str, request: Request) -> Response:
        """Decide a claim. An unknown id, a wrong person and a replay get the same answer."""
        form = await Claim.of(request)
        terms = form.model_dump(include={"device", "visitor", "extend", "attempt"})
        terms |= {"continues": bool(form.attempt), "tries_left": True}
        return await claims.answer(form, _allowed_by(request.scope, person, **terms))

    @router.post("/people/{person}/tokens", status_code=201)
    def token(person: str, asked: TokenRequest, request: Request) -> IssuedToken:
        """A token with which a browser can send one sample. To enrol, it takes an administrator."""
        if asked.purpose == "enroll":
            _administrator(request)
        client = Caller.checked(request.scope["client_key"].name, asked.visitor).client
        terms: dict[str, Any] = asked.model_dump() | {
            "device": checked_name(asked.device or client, "device"),
            "nonce": asked.nonce or secrets.token_urlsafe(16),
            "prompt": _prompt(asked, store),
            "spoken_prompt": prompts.spoken_prompt(asked.spoken_prompt, asked.purpose, store),
            "expires": time.time() + claims.limits.token,
            "attempt": asked.attempt or str(NewAttempt()),
            "continues": bool(asked.attempt),
        }
        wait, left = store.standing(person)
        # An open try does not wait for its own failure.
        wait = 0 if asked.attempt else wait
        issued = _allowed_by(request.scope, person, **terms)
        return IssuedToken(
            token=claims.tokens.issue(issued),
            nonce=issued.nonce,
            prompt=issued.prompt or None,
            spoken_prompt=issued.spoken_prompt or None,
            expires_in=claims.limits.token,
            attempt=issued.attempt if asked.purpose == "verify" else None,
            tries_left=left,
            retry_after=math.ceil(wait) if 0 < wait < math.inf else None,
            locked=math.isinf(wait),
        )

    @router.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(claims.metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return router


def _administrator(request: Request) -> str:
    """The name of the request's key, which must be an administrator's."""
    if not request.scope["client_key"].admin:
        raise HTTPException(403, "This needs an administrator's API key.")
    return str(request.scope["client_key"].name)


_Client = Annotated[str, Depends(_administrator)]


def _for_administrators(store: Store, claims: Claims) -> APIRouter:
    router = APIRouter(tags=["administrator's key"], dependencies=[Depends(_administrator)])

    @router.get("/people")
    def people() -> list[dict[str, Any]]:
        """Everyone enrolled, with their `enrolments`, `failures` in a row and `state`."""
        return list(store.status().reset_index().to_dict("records"))

    @router.get("/people/{person}")
    def enrolled(person: str) -> dict[str, str]:
        """Whether someone is enrolled: 404 if not."""
        if person not in store:
            raise UnknownPersonError.about(person)
        return {"enrolled": person}

    @router.post("/people/{person}/enroll", status_code=201, openapi_extra=Enrolling.documented())
    async def enroll(person: str, request: Request) -> Response:
        """Make and keep a person's templates."""
        token = _allowed_by(request.scope, person, "enroll")
        token = await run_in_threadpool(claims.tokens.begin_enrolment, token)
        form = await Enrolling.of(request)
        return await claims.answer(form, token._replace(overwrite=form.overwrite, add=form.add))

    @router.post("/people/{person}/confirm")
    def confirm(
        person: str, attempt: Annotated[str, fastapi.Body(embed=True)], client: _Client
    ) -> dict[str, Any]:
        """Say that another factor has shown this try to be the owner's."""
        return {"confirmed": person, "learned": store.confirm(person, attempt, client=client)}

    @router.post("/people/{person}/unlock")
    def unlock(person: str, client: _Client) -> dict[str, str]:
        """End a person's wait or lock."""
        store.unlock(person, client=client)
        return {"unlocked": person}

    @router.delete("/people/{person}")
    def revoke(person: str, client: _Client) -> dict[str, str]:
        """Wipe a person's templates."""
        store.revoke(person, client=client)
        return {"revoked": person}

    @router.post("/people/{person}/erase")
    def erase(person: str, client: _Client) -> dict[str, str]:
        """Wipe all that is kept about an id, and take it out of the log."""
        store.erase(person, client=client)
        return {"erased": person}

    @router.get("/audit")
    def audit(
        person: str | None = None, last: Annotated[int, fastapi.Query(ge=1, le=10_000)] = 100
    ) -> list[dict[str, Any]]:
        """The newest entries of the audit log, oldest first."""
        return list(store.audit(person, last=last).to_dict("records"))

    return router


def _for_anyone(store: Store, grants: Grants) -> APIRouter:
    router, turn = APIRouter(tags=["no key"]), asyncio.Lock()
    probed, healthy = 0.0, False

    def probe() -> bool:
        try:
            ApiKeys(store).clients()
            store.database.check_writable()
        except errors.StoreError as error:
            ERRORS.error("%s", error)
            return False
        return True

    @router.get("/health", responses={503: {"description": "It cannot."}})
    async def health() -> Response:
        """Whether the store can be read and written, as every login needs."""
        nonlocal probed, healthy
        asked = time.monotonic()
        # Anyone may ask, so probes are spaced out, and all who waited for one share its result.
        async with turn:
            if probed <= asked:
                await asyncio.sleep(probed + _PROBE_SECONDS - time.monotonic())
                probed, healthy = time.monotonic(), await run_in_threadpool(probe)
        if healthy:
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "The store cannot be read or written."}, 503)

    @router.get("/public-key", response_class=PlainTextResponse)
    def public_key() -> str:
        """The key with which devices check new grants, as PEM."""
        return grants.public_key

    @router.get(gate.JWKS)
    def jwks() -> Response:
        """That key and those in the overlap of a rotation, as a JSON Web Key Set."""
        return JSONResponse(grants.jwks, headers={"Cache-Control": "no-cache"})

    @router.get(gate.CLIENT_SCRIPT, response_class=FileResponse)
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
        in_pieces = asked.purpose == "verify" and asked.extend
        return prompts.fresh_prompt(SENTENCES["piece" if in_pieces else asked.purpose])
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
