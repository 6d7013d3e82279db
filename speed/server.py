"""`biochord serve`: what a request costs beside a direct call, and what a second worker gains."""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from typing import NamedTuple

import httpx
import numpy as np
import psutil

import biochord as bc
from speed.timing import Ratio
from tests.service.postgres import Server, find_programs

CLIENTS, TRIES, TRIES_AN_ID, ROUNDS = (1, 8, 32), 192, 4, 3
PEOPLE = 1000

Form = tuple[dict[str, str], bytes]
"""A request's headers and body. Made beforehand, since the clients share the server's cores."""


class Served(NamedTuple):
    """A running server."""

    address: str
    key: str
    process: psutil.Process

    def send(self, person: str, form: Form) -> float:
        """The seconds until a claim is answered, which must be with a rejection."""
        began, (headers, body) = time.perf_counter(), form
        with closing(HTTPConnection(self.address, timeout=120)) as http:
            headers = headers | {"Authorization": f"Bearer {self.key}"}
            http.request("POST", f"/people/{person}/verify", body, headers)
            if (answer := json.load(http.getresponse())).get("outcome") != "reject":
                raise AssertionError(f"The server answered {answer}.")
        return time.perf_counter() - began

    def load(self, people: list[str], forms: list[Form], clients: int) -> tuple[float, float]:
        """The seconds for all these claims, and those within which 99% are answered."""
        began = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            waits = list(pool.map(self.send, people, forms))
        return time.perf_counter() - began, float(np.quantile(waits, 0.99))

    def cpu_seconds(self) -> float:
        """Of the server, with its workers and the processes that read uploads."""
        processes = [self.process, *self.process.children(recursive=True)]
        return sum(sum(one.cpu_times()[:2]) for one in processes)


def measure() -> list[Ratio]:
    people = bc.datasets.simulated(14, ["ecg"], seconds=10)
    auth = bc.Authenticator(["ecg"], far=0.01).fit(people)
    auth.enroll("0", people.samples("p001"))
    strangers = bc.datasets.simulated(TRIES, ["ecg"], sessions=1, seconds=10, seed=1)
    # Only certain failures are sent, so the count must equal the requests.
    probes = [one for e in strangers if auth.verify("0", one := e.load()).outcome == "reject"]
    auth.templates.update((str(number), auth.templates["0"]) for number in range(1, PEOPLE))
    policy = bc.service.Policy(free_failures=1000, lock_at=1000, client_ids=PEOPLE + 1)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["BIOCHORD_KEY_FOLDER"] = folder
        place = f"{folder}/people.db"
        ratios = _compare("SQLite", place, bc.Store.create(place, auth, policy=policy), probes)
        if programs := find_programs():
            postgres = Server(programs)
            try:
                store = bc.Store.create(place := postgres.new_place(), auth, policy=policy)
                ratios += _compare("PostgreSQL", place, store, probes)
            finally:
                postgres.remove()
    return ratios


def _compare(kind: str, place: str, store: bc.Store, probes: list[bc.Sample]) -> list[Ratio]:
    key, forms, tries = bc.service.ApiKeys(store).issue("load"), [*map(_form, probes)], count()

    def ids(number: int = len(probes)) -> list[str]:
        """A few tries go to each, so that no recording is a replay."""
        return [str(next(tries) // TRIES_AN_ID) for _ in range(number)]

    def directly() -> None:
        for person, probe in zip(ids(), probes, strict=True):
            store.verify(person, probe, client="direct")

    with store, _serving(place, key, 1) as one, _serving(place, key, 2) as two:
        for served in (one, two):
            served.load(ids(), forms, CLIENTS[-1])  # Starts the workers and their readers.
        # They take turns, so that other load hits both alike.
        rounds = [[s.load(ids(), forms, CLIENTS[-1]) for s in (one, two)] for _ in range(ROUNDS)]
        busy, both = (min(own) for own in zip(*rounds, strict=True))
        for clients in CLIENTS[:-1]:
            some = forms[: 12 * clients]
            _show(f"{kind}, {clients} at once", len(some), *one.load(ids(len(some)), some, clients))
        _show(f"{kind}, {CLIENTS[-1]} at once", len(forms), *busy)
        _show(f"{kind}, {CLIENTS[-1]} at once, two workers", len(forms), *both)
        request = _spent(one.cpu_seconds, lambda: one.load(ids(), forms, 8)) / len(forms)
        direct = _spent(time.process_time, directly) / len(forms)
        if store.status()["failures"].sum() != next(tries):
            raise AssertionError("The server lost a failure.")
    each = both[0] / len(forms), busy[0] / len(forms)
    return [
        Ratio(
            f"CPU time of a request, on {kind}", "Store.verify", request, direct, 1 / 1.7, 1 / 1.2
        ),
        Ratio(f"A request with two workers, on {kind}", "with one", *each, must=1.7, aim=2),
    ]


def _form(probe: bc.Sample) -> Form:
    np.save(file := io.BytesIO(), (ecg := probe["ecg"]).data[0])
    fields = {"device": "door", "modality": "ecg", "rate": ecg.rate, "unit": ecg.unit}
    request = httpx.Request("POST", "/", data=fields, files={"files": ("a.npy", file.getvalue())})
    return {"Content-Type": request.headers["Content-Type"]}, request.read()


def _spent(clock: Callable[[], float], work: Callable[[], object]) -> float:
    began = clock()
    work()
    return clock() - began


def _show(case: str, requests: int, seconds: float, slowest: float) -> None:
    print(f"     {case}: {requests / seconds:.1f} requests/s, 99% within {slowest:.2f} s")


@contextmanager
def _serving(place: str, key: str, workers: int) -> Iterator[Served]:
    command = [sys.executable, "-m", "biochord", "serve", "--port=0", "--per-minute=100000"]
    with subprocess.Popen(
        [*command, f"--workers={workers}", "--store", place],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            address = re.search(r"http://(\S+)", server.stdout.readline())[1]
            yield Served(address, key, psutil.Process(server.pid))
        finally:
            server.terminate()
