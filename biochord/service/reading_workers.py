"""The worker processes in which the server reads uploads.

The readers check their own limits, but a decoder can still hang or swell on a file that nobody
foresaw. So a worker that passes a deadline or a memory cap is killed and replaced. Run as a
program, this module is such a worker. It lies outside `server`, to start without FastAPI.
"""

import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path, PureWindowsPath
from queue import LifoQueue
from typing import IO, Any, NamedTuple

import cloudpickle
import psutil

from biochord.errors import BiochordError, InputError
from biochord.io import FORMATS, memory_budget
from biochord.io.reading import read_files
from biochord.registry import MODALITIES, Registry
from biochord.signals import Sample

# Linux keeps this folder in memory. It gets only links, so even a crash leaves no recording.
_FOLDER = "/dev/shm" if sys.platform == "linux" else None
_MOST_WORKERS = 4
_START_SECONDS = 120
# How often a worker's time and memory are looked at while it reads.
_WATCH_SECONDS = 0.01
# The deadline counts processor time, so that a busy host refuses no good file. A worker that is
# stuck without computing gets this many times as long.
_PATIENCE = 3
# Beyond the readers' budget, a worker may grow by this much, for the libraries that it loads.
_LIBRARY_BYTES = 100_000_000


class Job(NamedTuple):
    """A request's files by name and content, the options of `read_files`, and the limits."""

    files: list[tuple[str, bytes]]
    options: dict[str, Any]
    memory: int
    seconds: float


def read_apart(job: Job) -> list[Sample]:
    """The samples. A file that cannot be read within the limits raises `InputError`."""
    idle = _idle_workers(os.getpid())
    worker = idle.get()
    try:
        with tempfile.TemporaryDirectory("", "biochord-", _FOLDER) as folder:
            if worker is None or worker.process.poll() is not None:
                worker = _Worker()
            answer = worker.ask(job, folder)
    finally:
        idle.put(worker)
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


@cache
def _idle_workers(process_id: int) -> "LifoQueue[_Worker | None]":
    """By process, since a fork must not use its parent's. None is one that is not started yet."""
    idle: LifoQueue[_Worker | None] = LifoQueue()
    for _ in range(_MOST_WORKERS):
        idle.put(None)
    return idle


class _Worker:
    def __init__(self) -> None:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        environment = {
            name: v for name, v in os.environ.items() if not re.match("BIOCHORD_.*KEY|PG", name)
        }
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(part) for part in sys.path)  # noqa: PTH100
        self.process = psutil.Popen(command, stdin=pipe, stdout=pipe, env=environment)
        self._pipes = ThreadPoolExecutor(1)
        self._started = self._pipes.submit(pickle.load, self.process.stdout)

    def ask(self, job: Job, folder: str) -> list[Sample] | str:
        """The samples, or why there are none."""
        # What this program has registered by a call, the worker cannot find by itself.
        formats = {name: FORMATS.get(name) for name in _registered(FORMATS)}
        plug_ins = formats, dict.fromkeys(_registered(MODALITIES))
        request, answer = cloudpickle.dumps((job, folder, plug_ins)), None
        cap = job.memory + _LIBRARY_BYTES
        try:
            first_size = self._started.result(_START_SECONDS)
            began, (computed, size) = time.monotonic(), self._usage()
            exchange = self._pipes.submit(self._exchange, request)
            while not wait([exchange], _WATCH_SECONDS).done:
                seconds, now = self._usage()
                if max(seconds - computed, (time.monotonic() - began) / _PATIENCE) > job.seconds:
                    return f"Reading took over {job.seconds:g} s. Give shorter or fewer recordings."
                if now - size > cap:
                    return f"Reading took over {job.memory / 1e6:,.0f} MB of memory."
            if exchange.exception():
                return "Reading crashed. A file is damaged, or not what its name says."
            answer = exchange.result()
            return answer
        finally:
            # One that has kept much of its memory goes too.
            if answer is None or self._usage()[1] - first_size > cap:
                if self.process.poll() is None:
                    self.process.kill()
                self._pipes.shutdown()
                self.process.communicate()

    def _usage(self) -> tuple[float, int]:
        """Its seconds of processor time, and its bytes of memory."""
        with suppress(psutil.NoSuchProcess):
            return sum(self.process.cpu_times()[:2]), self.process.memory_info().rss
        return 0, 0

    def _exchange(self, request: bytes) -> list[Sample] | str:
        self.process.stdin.write(request)
        self.process.stdin.flush()
        answer: list[Sample] | str = pickle.load(self.process.stdout)  # noqa: S301  Our own worker's.
        return answer


def _registered(registry: Registry) -> list[str]:
    return [name for name in registry.names() if registry.origin(name) == "this process"]


def _work(requests: IO[bytes], answers: IO[bytes]) -> None:
    """Say how large this process is, and then answer requests until the server has gone."""
    answer: object = psutil.Process().memory_info().rss
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            del answer  # No recording stays here between requests.
            answer = _read(*pickle.load(requests))  # noqa: S301  From the server that started this.


def _read(job: Job, folder: str, plug_ins: Sequence[dict[str, Any]]) -> list[Sample] | str:
    for registry, parts in zip((FORMATS, MODALITIES), plug_ins, strict=True):
        for name, part in parts.items():
            registry.register(name, part)
    with ExitStack() as stack, memory_budget(job.memory):
        # If the server is killed meanwhile, nobody else would end a read that hangs.
        faulthandler.dump_traceback_later((_PATIENCE + 1) * job.seconds, exit=True)
        stack.callback(faulthandler.cancel_dump_traceback_later)
        paths = [_place(*file, Path(folder), n, stack) for n, file in enumerate(job.files)]
        job.files.clear()
        try:
            return read_files(paths, **job.options)
        except BiochordError as error:
            return str(error).replace(folder + os.sep, "")


def _place(name: str, content: bytes, folder: Path, number: int, stack: ExitStack) -> Path:
    """Give an upload a path, since readers find a header's data beside it by name."""
    name = PureWindowsPath(name).name
    path = folder / (re.sub(r"[^ -~]|^\.", "_", name)[-100:].lstrip(".") or "_")
    if path.exists():
        path = folder / f"{number}-{path.name}"
    if sys.platform == "linux":
        stack.callback(os.close, held := os.memfd_create("upload"))
        path.symlink_to(f"/proc/self/fd/{held}")
    path.write_bytes(content)
    return path


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which ends this.
    with os.fdopen(os.dup(1), "wb") as to_server:
        os.dup2(2, 1)  # What a library prints must not get among the answers.
        _work(sys.stdin.buffer, to_server)
