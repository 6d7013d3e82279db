"""From an upload or a stream to the store's decision, and to the answer that a client gets."""

import asyncio
import math
import threading
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import Response, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from biochord.decision import Outcome
from biochord.errors import InputError, UnusableError
from biochord.service.api_keys import Token, Tokens
from biochord.service.guards import checked_name
from biochord.service.people.answers import GuardedDecision
from biochord.service.people.tries import NewAttempt
from biochord.service.server.gate import ERRORS, Limits, Metrics
from biochord.service.server.grants import Grants
from biochord.service.server.prompts import NotSpokenError, check_followed, check_spoken
from biochord.service.server.uploads import Upload
from biochord.service.store import Store
from biochord.service.streams.monitor import GuardedMonitor, Trust
from biochord.signals import Keystrokes, Sample, Signal

PROTOCOL = "biochord"

# Enough to cover waits for the database. More threads would only take memory and share one core.
_DECIDING_AT_ONCE = 4
# How often a silent stream's state and API key are checked.
_TICK_SECONDS = 1.0
# WebSocket close codes.
_REFUSED, _FAILED = 1008, 1011


class Answer(BaseModel):
    """The answer to a claim. Only "accept" comes with a grant, and none has a score."""

    outcome: Literal["accept", "more", "reject", "try-again"]
    grant: str | None = Field(
        default=None, description="A JWT: `sub` is the person, `aud` the device."
    )
    reason: str | None = Field(default=None, description="Advice for the claimant.")
    needs: list[str] | None = Field(default=None, description="The sensors to record next.")
    retry_after: int | None = Field(default=None, description="Seconds to wait.")
    attempt: str | None = Field(default=None, description="To continue or confirm this try.")
    tries_left: int | None = Field(default=None, description="Failures before the lock.")


class SignalChunk(BaseModel, extra="forbid"):
    """The next part of a signal, as channels x samples or as one channel. null marks a gap."""

    data: (
        Annotated[list[list[float | None]], Field(fail_fast=True)]
        | Annotated[list[float | None], Field(fail_fast=True)]
    )
    rate: float
    unit: str | None = None
    channels: list[str] | None = None


class TypingChunk(BaseModel, extra="forbid"):
    """The next key presses, in seconds."""

    press: list[float] = Field(fail_fast=True)
    release: list[float | None] = Field(fail_fast=True)
    keys: list[str] | None = None


_CHUNKS = TypeAdapter(dict[str, SignalChunk | TypingChunk])
_RECORDINGS: dict[type, type] = {SignalChunk: Signal, TypingChunk: Keystrokes}


@dataclass(frozen=True)
class Claims:
    """Decides for keys and tokens alike: a key's request is a token that is used on the spot."""

    store: Store
    tokens: Tokens
    grants: Grants
    limits: Limits
    metrics: Metrics
    turns: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(_DECIDING_AT_ONCE))
    _alone: threading.Lock = field(default_factory=threading.Lock)

    def read(self, form: Upload, token: Token) -> list[Sample]:
        """The form's samples. Typing and speech must follow the token's prompts."""
        setup = self.store.setup()
        samples = form.read(setup.sources, setup.policy, self.limits)
        if token.prompt:
            samples = check_followed(token.prompt, samples)
        if token.spoken_prompt:
            check_spoken(token.spoken_prompt, samples)
        return samples

    async def answer(self, form: Upload, token: Token) -> Response:
        """Enrol or verify. A decision is told after a whole multiple of `Limits.answer`."""
        if token.purpose == "enroll":
            return await to_thread.run_sync(self._enroll, form, token, limiter=self.turns)
        decision, began = await to_thread.run_sync(self._decide, form, token, limiter=self.turns)
        await asyncio.sleep((began - time.monotonic()) % self.limits.answer)
        answer, status, headers = Answer(outcome="try-again", reason=decision.advice), 200, {}
        if decision.accepted:
            grant = await self._grant(decision.person, token, self.limits.grant)
            answer = Answer(outcome="accept", grant=grant)
        elif decision.outcome == Outcome.UNUSABLE:
            answer.needs = decision.needs
        elif decision.outcome == Outcome.MORE:
            answer.outcome, answer.needs = "more", decision.needs
        elif math.isinf(decision.wait):
            status = 423
        elif seconds := math.ceil(decision.wait):
            status, answer.retry_after, headers = 429, seconds, {"Retry-After": str(seconds)}
        else:
            answer.outcome = "reject"
        answer.attempt = decision.attempt
        answer.tries_left = decision.tries_left if token.tries_left else None
        self.metrics.decisions.labels(answer.outcome).inc()
        return JSONResponse(answer.model_dump(exclude_none=True), status, headers)

    def _enroll(self, form: Upload, token: Token) -> Response:
        self.store.enroll(
            token.person,
            self.read(form, token),
            overwrite=token.overwrite,
            add=token.add,
            client=token.client,
            allowed=partial(self.tokens.end_enrolment, token),
        )
        return JSONResponse({"enrolled": token.person}, 201)

    async def follow(self, socket: WebSocket, token: Token) -> None:
        """Answer each chunk of a stream with its state, and report a change during a silence."""
        await socket.accept(PROTOCOL if PROTOCOL in socket.scope.get("subprotocols", ()) else None)
        with suppress(WebSocketDisconnect):
            try:
                if token.purpose != "verify":
                    raise InputError("A stream verifies. Post an enrolment to /sample.")
                checked_name(token.device, "?device=")
                monitor = await run_in_threadpool(
                    self.store.monitor, token.person, client=token.client, visitor=token.visitor
                )
                try:
                    await self._converse(socket, monitor, token)
                finally:
                    await run_in_threadpool(monitor.close)
            except (InputError, UnusableError) as error:
                await socket.send_json({"state": Trust.LOCKED, "detail": str(error)})
            except WebSocketDisconnect:
                raise
            except Exception:
                ERRORS.exception("A stream failed")
                await socket.send_json({"state": Trust.LOCKED, "detail": "The server failed."})
                return await socket.close(_FAILED)
            await socket.close(_REFUSED)

    def _decide(self, form: Upload, token: Token) -> tuple[GuardedDecision, float]:
        """The decision, and when the store began on it."""
        try:
            samples, unfollowed = self.read(form, token), None
        except UnusableError as error:
            # The store is sent nothing instead, so it logs junk and keeps an open try open.
            samples, unfollowed = [], error
        # A SQLite transaction locks the whole file. If other threads compute meanwhile, it lasts
        # several times as long, and the other workers spend their time waiting for it.
        with self._alone if isinstance(self.store.path, Path) else nullcontext():
            self.tokens.check_key(token)
            began = time.monotonic()
            decision = self.store.verify(
                token.person,
                samples,
                extend=token.extend,
                attempt=token.attempt if token.continues else NewAttempt(token.attempt),
                prompted=bool(token.prompt),
                client=token.client,
                visitor=token.visitor,
            )
        if unfollowed and not decision.locked:
            needs = ["voice" if isinstance(unfollowed, NotSpokenError) else "keystroke"]
            decision = replace(decision, reason=str(unfollowed), needs=needs)
        return decision, began

    async def _converse(self, socket: WebSocket, monitor: GuardedMonitor, token: Token) -> None:
        if monitor.wait:
            retry = {} if math.isinf(monitor.wait) else {"retry_after": math.ceil(monitor.wait)}
            return await socket.send_json({"state": Trust.LOCKED, "detail": monitor.reason} | retry)
        told, checked, first = Trust.CHALLENGE, time.monotonic(), True
        while told is not Trust.LOCKED:
            text = await _next_message(socket)
            if time.monotonic() - checked > _TICK_SECONDS:
                checked = time.monotonic()
                await run_in_threadpool(self.tokens.check_key, token)
            state = await run_in_threadpool(_advance, monitor, text, self.limits, token, first)
            if text is not None or state is not told:
                answer: dict[str, str] = {"state": state}
                if state:
                    seconds = self.limits.stream_grant
                    answer["grant"] = await self._grant(monitor.person, token, seconds)
                await socket.send_json(answer)
            told, first = state, first and text is None

    async def _grant(self, person: str, token: Token, seconds: int) -> str:
        issue = self.grants.issue
        return await run_in_threadpool(issue, person, token.device, seconds, token.nonce)


async def _next_message(socket: WebSocket) -> str | bytes | None:
    try:
        message = await asyncio.wait_for(socket.receive(), _TICK_SECONDS)
    except TimeoutError:
        return None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message.get("text") or message.get("bytes") or ""


def _advance(
    monitor: GuardedMonitor, text: str | bytes | None, limits: Limits, token: Token, first: bool
) -> Trust:
    if text is None:
        return monitor.state
    if len(text) > limits.message:
        raise InputError(f"A message may hold {limits.message / 1e6:g} MB at most.")
    try:
        chunks = _CHUNKS.validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise InputError(
            'A message must be JSON like {"ecg": {"data": [0.1, 0.2], "rate": 500, "unit": "mV"}}. '
            f"{fault['msg']}, at {'.'.join(map(str, fault['loc'])) or 'the start':.100}."
        ) from error
    sample: Sample = {name: _RECORDINGS[type(one)](**vars(one)) for name, one in chunks.items()}
    if token.prompt and (first or any(isinstance(one, Keystrokes) for one in sample.values())):
        (sample,) = check_followed(token.prompt, [sample])
    limits.check([sample])
    if token.spoken_prompt and (first or "voice" in sample):
        check_spoken(token.spoken_prompt, [sample])
    if monitor.waiting > limits.values:
        raise InputError("Too much signal is waiting. Check its rate, or feed the other sensors.")
    return monitor.feed(sample)
