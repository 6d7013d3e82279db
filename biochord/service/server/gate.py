"""What every request has to pass before its body is read: an API key, a rate and a size."""

import math
import time
from collections import Counter
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biochord.service.api_keys import ApiKeys, Client
from biochord.service.settings import check_positive

OPEN_PATHS = ("/health", "/public-key", "/docs", "/openapi.json")


@dataclass(frozen=True)
class Limits:
    """The server's limits.

    Attributes:
        body: Bytes in one request.
        message: Bytes in one WebSocket message.
        per_minute: Requests by one API key, which may all come at once.
        at_once: Requests and streams that one API key may have open.
        answer: A verification is answered after a whole multiple of this many seconds, so that
            its time says little about who is enrolled.
        grant: Seconds for which the grant of a verification holds.
        stream_grant: The same for a trusted stream, which keeps getting new ones.
    """

    body: int = 32_000_000
    message: int = 2_000_000
    per_minute: int = 600
    at_once: int = 32
    answer: float = 0.25
    grant: int = 60
    stream_grant: int = 10

    def __post_init__(self) -> None:
        check_positive(self)


class Gate:
    """Middleware that lets in only `OPEN_PATHS`, and what the key and the limits allow."""

    def __init__(self, app: ASGIApp, keys: ApiKeys, limits: Limits) -> None:
        self._app, self._keys, self._limits = app, keys, limits
        self._allowance: dict[Client, tuple[float, float]] = {}
        self._open: Counter[Client] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS:
            return await self._app(scope, receive, send)
        try:
            client = await self._admit(scope)
        except HTTPException as refused:
            answer = JSONResponse({"detail": refused.detail}, refused.status_code, refused.headers)
            return await answer(scope, receive, send)
        scope["client_key"], received = client, 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        self._open[client] += 1
        try:
            await self._app(scope, limited, send)
        finally:
            self._open[client] -= 1

    async def _admit(self, scope: Scope) -> Client:
        headers = Headers(scope=scope)
        scheme, _, key = headers.get("authorization", "").partition(" ")
        client = (
            await run_in_threadpool(self._keys.find, key) if scheme.lower() == "bearer" else None
        )
        if client is None:
            hint = "Send a valid API key, as the header: Authorization: Bearer KEY"
            raise HTTPException(401, hint, {"WWW-Authenticate": "Bearer"})
        self._spend(client)
        if self._open[client] >= self._limits.at_once:
            busy = f"This API key has {self._limits.at_once} requests or streams open already."
            raise HTTPException(429, busy, {"Retry-After": "1"})
        self._check_size(int(headers.get("content-length", 0)))
        return client

    def _spend(self, client: Client) -> None:
        """A token bucket that fills in a minute."""
        most, now = self._limits.per_minute, time.monotonic()
        left, then = self._allowance.get(client, (most, now))
        left = min(most, left + (now - then) * most / 60)
        if left < 1:
            retry = {"Retry-After": str(math.ceil((1 - left) * 60 / most))}
            raise HTTPException(429, f"This API key may send {most} requests a minute.", retry)
        self._allowance[client] = (left - 1, now)

    def _check_size(self, size: int) -> None:
        if size > self._limits.body:
            raise HTTPException(413, f"A request may hold {self._limits.body / 1e6:g} MB at most.")
