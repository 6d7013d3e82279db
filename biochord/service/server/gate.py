"""The middleware that every request passes: its key or token, its limits, and its log entry."""

import asyncio
import logging
import math
import os
import re
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from http import HTTPMethod

from fastapi import HTTPException
from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client import Counter as Total
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biochord.errors import InputError
from biochord.service.api_keys import ApiKeys, Client, Token, Tokens
from biochord.service.guards import LEAST_COSTED_RATE, check_positive
from biochord.signals import Sample, Signal

CLIENT_SCRIPT, JWKS = "/biochord.js", "/.well-known/jwks.json"
OPEN_PATHS = ("/health", "/public-key", "/docs", "/openapi.json", CLIENT_SCRIPT, JWKS)
TOKEN_PATHS = ("/sample", "/stream")
LOG, ERRORS = logging.getLogger("biochord.requests"), logging.getLogger("uvicorn.error")
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

# The routes that may be logged as they are, and those whose id must be left out.
_PLAIN = (*OPEN_PATHS, *TOKEN_PATHS, "/metrics", "/people", "/audit")
_PERSONAL = re.compile(r"/people/[^/]+(/(?:verify|stream|tokens|enroll|confirm|unlock|erase))?")
# Bytes a second, which a poor mobile link exceeds. A trickle would hold its place for days.
_SLOWEST_UPLOAD = 5000
# Parsed JSON can take 30 times its size.
_MOST_JSON_BYTES = 100_000


@dataclass(frozen=True)
class Limits:
    """The server's limits.

    The key, the rate and the size are checked before a body is read, and a body must average 5
    kB/s. `biochord serve` sets `body` and `per_minute` with `--max-body` and `--per-minute`.

    Attributes:
        body: Bytes in one request.
        message: Bytes in one WebSocket message.
        per_minute: Requests by one API key, which may all come at once.
        at_once: Requests and streams that one API key, or one person's tokens, may have open.
        answer: A verification is answered after a whole multiple of this many seconds, so that
            its time says little about who is enrolled.
        grant: Seconds for which the grant of a verification holds.
        stream_grant: The same for a trusted stream, which keeps getting new ones.
        token: Seconds within which a token must be used.
        stall: Seconds for a request's headers, and for any pause in its body.
        memory: Bytes that reading all the files of a request may take.
        reading: Seconds of processor time that it may take.
        values: Channels x samples in one request, or waiting in one stream.
        speech: Seconds of voice in one request or message. Each takes 1.5 MB to score.
    """

    body: int = 32_000_000
    message: int = 2_000_000
    per_minute: int = 600
    at_once: int = 32
    answer: float = 0.25
    grant: int = 60
    stream_grant: int = 10
    token: int = 300
    stall: float = 10.0
    memory: int = 200_000_000
    values: int = 4_000_000
    speech: float = 120.0
    reading: float = 10.0

    def __post_init__(self) -> None:
        check_positive(self)

    def check(self, samples: Sequence[Sample]) -> None:
        """Refuse samples that would take too much memory to score."""
        signals = [pair for one in samples for pair in one.items() if isinstance(pair[1], Signal)]
        values = sum(s.data.size * max(LEAST_COSTED_RATE / s.rate, 1) for _, s in signals)
        speech = sum(signal.duration for source, signal in signals if source == "voice")
        if values > self.values or speech > self.speech:
            raise InputError(
                f"The server takes {self.values:,} values and {self.speech:g} s of voice. "
                "Check the rate, or choose a part with start, stop or channels."
            )


async def failed(*_: object) -> JSONResponse:
    """The answer to a crash, which tells nothing of it."""
    return JSONResponse({"detail": "The server failed. Its log says why."}, 500)


def route_of(scope: Scope) -> str:
    """The path without the prefix under which the application is mounted."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def paced(scope: Scope, receive: Receive, limits: Limits) -> Receive:
    """A request's `receive` that refuses a body which is too large, stalls or trickles."""
    began, received, more = time.monotonic(), 0, True

    async def limited() -> Message:
        nonlocal received, more
        behind = time.monotonic() - began - received / _SLOWEST_UPLOAD
        try:
            async with asyncio.timeout(limits.stall - max(behind, 0) if more else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "The upload stalled.", {"Connection": "close"}) from None
        received, more = received + len(message.get("body", b"")), message.get("more_body", False)
        _check_size(received, scope, limits)
        return message

    return limited


class Gate:
    """Middleware that lets in only `OPEN_PATHS`, and what a key or token and the limits allow.

    Pages of other origins can reach only what takes a token, so an API key is no use in a browser.
    """

    def __init__(
        self, app: ASGIApp, keys: ApiKeys, tokens: Tokens, limits: Limits, origins: Collection[str]
    ) -> None:
        self._app, self._keys, self._tokens = app, keys, tokens
        self._limits, self._origins = limits, origins
        self._allowance: dict[Client, tuple[float, float]] = {}
        self._open: Counter[object] = Counter()
        # A crash is answered within the CORS middleware, or a page would see a network error.
        answering = ServerErrorMiddleware(self._guard, failed)
        self._for_browsers = CORSMiddleware(
            answering, list(origins), ["GET", "POST"], ["Authorization"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        shared = route_of(scope) in (*TOKEN_PATHS, CLIENT_SCRIPT, JWKS)
        await (self._for_browsers if shared else self._guard)(scope, receive, send)

    async def _guard(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route_of(scope) in OPEN_PATHS:
            return await self._app(scope, receive, send)
        try:
            holder = await self._admit(scope)
        except HTTPException as refused:
            answer = JSONResponse({"detail": refused.detail}, refused.status_code, refused.headers)
            return await answer(scope, receive, send)
        self._open[holder] += 1
        try:
            http = scope["type"] == "http"
            await self._app(scope, paced(scope, receive, self._limits) if http else receive, send)
        finally:
            self._open -= Counter([holder])

    async def _admit(self, scope: Scope) -> object:
        """Put the client or the token in the scope, and give what its open requests count under."""
        headers = Headers(scope=scope)
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        secret = secret if scheme.lower() == "bearer" else ""
        holder: object
        if route_of(scope) in TOKEN_PATHS:
            # A browser cannot set a WebSocket's headers, and a URL would end up in logs.
            offered = scope.get("subprotocols") or [""]
            token = scope["token"] = await self._redeem(secret or offered[-1], headers)
            holder = (token.client, token.person)
        else:
            holder = scope["client_key"] = await self._identify(secret)
            scope["api_key"] = secret
        if self._open[holder] >= self._limits.at_once:
            busy = f"There are {self._limits.at_once} requests or streams open already."
            raise HTTPException(429, busy, {"Retry-After": "1"})
        _check_size(int(headers.get("content-length", 0)), scope, self._limits)
        return holder

    async def _identify(self, key: str) -> Client:
        if (client := await run_in_threadpool(self._keys.find, key) if key else None) is None:
            hint = "Send a valid API key, as the header: Authorization: Bearer KEY"
            raise HTTPException(401, hint, {"WWW-Authenticate": "Bearer"})
        self._spend(client)
        return client

    async def _redeem(self, secret: str, headers: Headers) -> Token:
        origin = headers.get("origin")
        own = origin and origin.partition("://")[2] == headers.get("host")
        if origin and not own and origin not in self._origins:
            raise HTTPException(403, "This origin is not allowed. Name it in --allow-origin.")
        if (token := await run_in_threadpool(self._tokens.redeem, secret)) is None:
            hint = "The token is unknown, used or expired. Ask the site for a new one."
            raise HTTPException(401, hint, {"WWW-Authenticate": "Bearer"})
        return token

    def _spend(self, client: Client) -> None:
        """A token bucket that fills in a minute."""
        most, now = self._limits.per_minute, time.monotonic()
        left, then = self._allowance.get(client, (most, now))
        left = min(most, left + (now - then) * most / 60)
        if left < 1:
            retry = {"Retry-After": str(math.ceil((1 - left) * 60 / most))}
            raise HTTPException(429, f"This API key may send {most} requests a minute.", retry)
        self._allowance[client] = (left - 1, now)


class Metrics:
    """One application's counters. Workers add theirs up through the folder in `SHARED_FOLDER`."""

    def __init__(self) -> None:
        own = self._registry = CollectorRegistry()
        self.requests = Total(
            "biochord_requests", "Requests.", ["method", "route", "status"], registry=own
        )
        self.seconds = Histogram(
            "biochord_request_seconds", "Time to an answer.", ["route"], registry=own
        )
        self.decisions = Total("biochord_decisions", "Claims.", ["outcome"], registry=own)
        if SHARED_FOLDER in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

    def text(self) -> bytes:
        """In Prometheus's format."""
        return generate_latest(self._registry)


class Telemetry:
    """Middleware that counts and logs each request by its route, with no id or address."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, route, own, answered = time.monotonic(), _template(route_of(scope)), {**scope}, False
        method = scope.get("method", "GET")
        method = method if method in HTTPMethod.__members__ else "OTHER"
        # Whichever ASGI server runs this writes its access log from the scope that it passed in.
        shown = scope.get("root_path", "") + route
        scope.update(path=shown, raw_path=shown.encode(), query_string=b"")

        def record(status: int) -> None:
            nonlocal answered
            if not answered:
                answered, seconds = True, time.monotonic() - began
                self._metrics.requests.labels(method, route, status).inc()
                self._metrics.seconds.labels(route).observe(seconds)
                LOG.info("%s %s %d %.0f ms", method, route, status, 1000 * seconds)

        async def sending(message: Message) -> None:
            record(message.get("status", 101 if message["type"] == "websocket.accept" else 403))
            await send(message)

        try:
            await self._app(own, receive, sending)
        finally:
            record(500)


def _template(path: str) -> str:
    if personal := _PERSONAL.fullmatch(path):
        return "/people/{person}" + (personal[1] or "")
    return path if path in _PLAIN else "/{other}"


def _check_size(size: int, scope: Scope, limits: Limits) -> None:
    most = _MOST_JSON_BYTES if scope["path"].endswith(("/tokens", "/confirm")) else limits.body
    if size > most:
        raise HTTPException(413, f"This request may hold {most / 1e6:g} MB at most.")
