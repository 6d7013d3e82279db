"""Continuous authentication over a WebSocket.

Send the key in the `Authorization` header, and then JSON messages with the next chunk of one or
more sensors:

```json
{
  "eeg": {"data": [[4.1, 3.9], [-2.0, null]], "rate": 125, "unit": "uV",
          "channels": ["Fp1", "Fp2"]},
  "keystroke": {"press": [0.0, 0.21], "release": [0.08, 0.3], "keys": ["KeyH", "KeyI"]}
}
```

Each message is answered with its state, such as `{"state": "trusted", "grant": ...}`. A change of
state during a silence is sent unasked. After `{"state": "locked"}` the server closes the
connection; `detail` explains a bad message, and `retry_after` a wait. A stream's messages are read
one at a time, so a client that sends too fast is slowed.

In a browser, `await stream(token, onState)` opens a stream whose `send` takes `typing.chunk()` or
`voice.chunk()`. The token goes as the second subprotocol, after `biochord`. With a prompt, the
first message must hold all of it, and other typing is refused.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from biochord.errors import InputError, UnusableError
from biochord.service.server.gate import Limits
from biochord.service.server.messages import CHUNKS
from biochord.service.server.prompts import check_followed
from biochord.service.streams.monitor import GuardedMonitor, Trust
from biochord.signals import Keystrokes

PROTOCOL = "biochord"

_TICK_SECONDS = 1.0
_REFUSED, _FAILED = 1008, 1011


@dataclass(frozen=True)
class Terms:
    """What a stream runs under.

    Attributes:
        start: Opens the stream in the store.
        grant: Signs a grant for a person.
        allowed: Whether the client's API key still holds.
        limits: The server's.
        prompt: If given, the first message must hold typing, and all typing must follow it.
    """

    start: Callable[[], GuardedMonitor]
    grant: Callable[[str], str]
    allowed: Callable[[], bool]
    limits: Limits
    prompt: str = ""


async def follow(socket: WebSocket, terms: Terms) -> None:
    """Answer each chunk with the state, and say so unasked if the state changes in a silence."""
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope.get("subprotocols", ()) else None)
    with suppress(WebSocketDisconnect):
        try:
            monitor = await run_in_threadpool(terms.start)
            try:
                await _converse(socket, monitor, terms)
            finally:
                await run_in_threadpool(monitor.close)
        except (InputError, UnusableError) as error:
            await socket.send_json({"state": Trust.LOCKED, "detail": str(error)})
        except WebSocketDisconnect:
            raise
        except Exception:
            logging.getLogger("uvicorn.error").exception("A stream failed")
            await socket.send_json({"state": Trust.LOCKED, "detail": "The server failed."})
            return await socket.close(_FAILED)
        await socket.close(_REFUSED)


async def _converse(socket: WebSocket, monitor: GuardedMonitor, terms: Terms) -> None:
    if monitor.wait:
        retry = {} if math.isinf(monitor.wait) else {"retry_after": math.ceil(monitor.wait)}
        return await socket.send_json({"state": Trust.LOCKED, "detail": monitor.reason} | retry)
    told, checked, first = Trust.CHALLENGE, time.monotonic(), True
    while told is not Trust.LOCKED:
        text = await _next_message(socket)
        if time.monotonic() - checked > _TICK_SECONDS:
            checked = time.monotonic()
            if not await run_in_threadpool(terms.allowed):
                raise InputError("The API key was withdrawn.")
        state = await run_in_threadpool(_advance, monitor, text, terms, first)
        if text is not None or state is not told:
            answer: dict[str, Any] = {"state": state} | (
                {"grant": terms.grant(monitor.person)} if state else {}
            )
            await socket.send_json(answer)
        told, first = state, first and text is None


async def _next_message(socket: WebSocket) -> str | bytes | None:
    try:
        message = await asyncio.wait_for(socket.receive(), _TICK_SECONDS)
    except TimeoutError:
        return None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return message.get("text") or message.get("bytes") or ""


def _advance(monitor: GuardedMonitor, text: str | bytes | None, terms: Terms, first: bool) -> Trust:
    if text is None:
        return monitor.state
    if len(text) > terms.limits.message:
        raise InputError(f"A message may hold {terms.limits.message / 1e6:g} MB at most.")
    try:
        chunks = CHUNKS.validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise InputError(
            'A message must be JSON like {"ecg": {"data": [0.1, 0.2], "rate": 500, "unit": "mV"}}. '
            f"{fault['msg']}, at {'.'.join(map(str, fault['loc'])) or 'the start':.100}."
        ) from error
    sample = {source: chunk.recording() for source, chunk in chunks.items()}
    if terms.prompt and (first or any(isinstance(one, Keystrokes) for one in sample.values())):
        check_followed(terms.prompt, [sample])
    terms.limits.check([sample])
    if monitor.waiting > terms.limits.values:
        raise InputError("Too much signal is waiting. Check its rate, or feed the other sensors.")
    return monitor.feed(sample)
