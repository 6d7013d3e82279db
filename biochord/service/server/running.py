"""The application under uvicorn, in one process or in several."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.config import LOGGING_CONFIG
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.supervisors import Multiprocess

from biochord.errors import InputError
from biochord.service.server.app import create_app
from biochord.service.server.gate import LOG, SHARED_FOLDER, Limits
from biochord.service.store import Store

_LOGGING = LOGGING_CONFIG | {
    "formatters": LOGGING_CONFIG["formatters"] | {"timed": {"format": "%(asctime)s %(message)s"}},
    "handlers": LOGGING_CONFIG["handlers"]
    | {"timed": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "loggers": LOGGING_CONFIG["loggers"] | {LOG.name: {"handlers": ["timed"], "level": "INFO"}},
}


class _HeaderTimeout(H11Protocol):
    """Drops a connection on which no request is under way for too long.

    Uvicorn's own timer starts only after an answer, and any byte stops it.
    """

    def __init__(self, *arguments: Any, patience: float, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._patience = patience
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()

    def on_response_complete(self) -> None:
        self._wait()
        super().on_response_complete()

    def _wait(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(self._patience, self._drop)

    def _drop(self) -> None:
        # One that became a WebSocket is no longer among the connections.
        if self in self.connections and (self.cycle is None or self.cycle.response_complete):
            self.transport.abort()


def make_server(
    store: Store,
    *,
    limits: Limits | None = None,
    signing_key: Path | None = None,
    origins: Sequence[str] = (),
    **options: Any,
) -> uvicorn.Server:
    """The application under uvicorn, on loopback unless `host` says otherwise. Call its `run`."""
    app = create_app(store, limits=limits, signing_key=signing_key, origins=origins)
    return uvicorn.Server(configure(app, limits or Limits(), **options))


def configure(app: Any, limits: Limits, **options: Any) -> uvicorn.Config:
    """Uvicorn's settings. Its access log is off, since that holds addresses."""
    fixed: dict[str, Any] = {
        "host": "127.0.0.1",
        "http": partial(_HeaderTimeout, patience=limits.stall),
        "ws_max_size": limits.message,
        "access_log": False,
        "server_header": False,
        "log_config": _LOGGING,
        # After uvicorn's own 5 s, a busy host would kill each worker before it has started.
        "timeout_worker_healthcheck": 60,
    }
    return uvicorn.Config(app, **fixed | options)


def listen(host: str, port: int) -> socket.socket:
    """A bound socket, whose small answers are not held back."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"Cannot serve on {host}:{port}: {error}. Give another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_workers(
    place: str, listener: socket.socket, settings: dict[str, Any], **options: Any
) -> None:
    """Serve until stopped. Each worker opens the store anew, and one that dies is replaced.

    Args:
        place: The store's path or URL.
        listener: What all of them accept from.
        settings: For `create_app`, with `limits`.
        options: For uvicorn, with `workers`.
    """
    config = configure(partial(_open, place, settings), settings["limits"], factory=True, **options)
    with tempfile.TemporaryDirectory(prefix="biochord-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        Multiprocess(config, [listener]).run()


def _open(place: str, settings: dict[str, Any]) -> FastAPI:
    return create_app(Store.open(place), **settings)
