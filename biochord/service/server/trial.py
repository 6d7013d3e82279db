"""`biochord try`: its page, which alone shows scores and so answers only itself, and its people.

They are in one store, with a model for each set of sensors that is in use. A person is on the model
of the sensors that they enrolled, and every try needs all of those. So each is judged at the full
FAR, has one count of failures, and offers an impostor no weaker choice.
"""

import math
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from biochord import state
from biochord.authenticator import Authenticator
from biochord.decision import Cause, Outcome, Refusal
from biochord.errors import InputError, UnusableError, printable
from biochord.modalities.voice.words import recogniser_installed
from biochord.pipeline.gallery import conditions_of
from biochord.service.guards import LONGEST_NAME, Policy, checked_id
from biochord.service.people import audit
from biochord.service.people.peers import update_roster
from biochord.service.people.records import PersonRecords
from biochord.service.server import prompts
from biochord.service.server.app import SENTENCES, STATIC, explain_errors
from biochord.service.server.gate import ERRORS, Limits, paced
from biochord.service.server.running import configure
from biochord.service.server.uploads import Upload
from biochord.service.storage import store_records
from biochord.service.storage.records import SealedRecords
from biochord.service.store import Store
from biochord.signals import Sample
from biochord.starters import starter

_LIMITS = Limits()
# Sentences to type and to say: to enrol, in each piece of a try, and to add to too little.
_SENTENCES = {"enroll": (SENTENCES["enroll"], 9), "verify": (SENTENCES["piece"], 2), "more": (3, 4)}
# Invisible marks that come with a name which is copied from a page or a message.
_PASTED_ALONG = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_REDO = "That recording could not be used. Make it again."
_NO_ECG = "That file holds no ECG that can be used. Choose one lead's export, as CSV or EDF."
# Windows takes a file's type from its registry, which is often wrong about scripts.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

SENSORS, FAR = ("keystroke", "voice", "ecg"), 0.01


class TrialStore:
    """The store `people.db` in a folder, which is made from the starters as it is needed.

    Args:
        folder: People in the stores of an earlier release, such as `voice.db`, are moved over.
        encoder: For the voices that are enrolled from now on, as in `starter`.
    """

    def __init__(self, folder: Path, encoder: str | None = None) -> None:
        self.folder, self.encoder = folder, encoder
        if encoder:
            self._starter(["voice"])  # Its download, or its error, belongs in the terminal.
        folder.mkdir(0o700, parents=True, exist_ok=True)
        path = folder / "people.db"
        self.store = (
            Store.open(path) if path.exists() else Store.create(path, self._starter(SENSORS[:1]))
        )
        sets = (some for count in (3, 2, 1) for some in combinations(SENSORS, count))
        if files := [file for s in sets if (file := folder / f"{'+'.join(s)}.db").exists()]:
            self._take_over(files)

    def standing(self, person: str) -> dict[str, Any]:
        """A person's `sensors`, their `tries_left`, and their `wait` or whether `locked`."""
        wait, tries_left = self.store.standing(person)
        with self.store._enrolled(person, write=False) as own:
            sensors = own.setup.models[own.account().model].sources
        held = {"wait": 0 if math.isinf(wait) else math.ceil(wait), "locked": math.isinf(wait)}
        return {"person": person, "sensors": sensors, "tries_left": tries_left} | held

    def enroll(
        self, person: str, sensors: Sequence[str], samples: Sequence[Sample]
    ) -> dict[str, Refusal]:
        """Enrol with all these sensors in one transaction, or give each unusable one's reason."""
        auth = self._starter(sensors)
        try:
            self.store.enroll(person, samples, generation=self._generation(auth))
        except UnusableError:
            if faults := auth.model_.reference(auth.observe(samples))[1]:
                return faults
            raise
        return {}

    def _starter(self, sensors: Sequence[str]) -> Authenticator:
        return starter(sensors, far=FAR, encoder=self.encoder if "voice" in sensors else None)

    def _generation(self, auth: Authenticator) -> int:
        """The number of this model in the store, which gets it if it lacks it."""
        wanted = state.dumps(auth.model_)
        for number, known in self.store.setup().models.items():
            if known.sources == auth.sources and state.dumps(known.model_) == wanted:
                return number
        with self.store.database.transaction() as records:
            store_records.add_model(records, auth)
            return store_records.generations(records)[-1]

    def _take_over(self, files: Sequence[Path]) -> None:
        """Move everyone from these stores, fullest first, all or nothing. Then delete the files."""
        moved = set(self.store.people)  # By a run that was killed before it deleted the files.
        with self.store.database.transaction() as records:
            for file in files:
                with Store.open(file) as old:
                    _copy(old, [person for person in old.people if person not in moved], records)
        for file in files:
            for ending in ("", "-journal", ".key"):
                Path(f"{file}{ending}").unlink(missing_ok=True)


def _copy(old: Store, people: Sequence[str], records: SealedRecords) -> None:
    """Add a store's failures, fingerprints and log; and the templates of whoever has none yet."""
    auth, setup, now = old.authenticator, old.setup(), time.time()
    number, listed = store_records.generations(records)[-1] + 1, {}
    with old.database.transaction(write=False) as theirs:
        for person in people:
            was, own = (PersonRecords(each, person, setup, now) for each in (theirs, records))
            account, before, memory = own.account(), was.account(), own.memory()
            failures = sorted((account.failures | before.failures).items(), key=lambda f: f[1])
            account.failures, account.locked = dict(failures), account.locked or before.locked
            for accepted, marks in enumerate(was.memory().marks):
                memory.add(marks, bool(accepted), now + setup.policy.replay_seconds)
            own.save(memory)
            if not account.enrolments:
                account.enrolment = before.enrolment
                enrolment = replace(was.enrolment(), generation=number)
                own.enrol(account, enrolment, auth)
                own.replace(was.features(), was.adaptation())
                listed[person] = conditions_of(enrolment.templates[0])
            own.save(account)
            for entry in audit.entries(theirs, was.digest, None):
                own.now = entry["time"].timestamp()
                own.log(entry["action"], entry["outcome"], entry["client"])
        if listed:
            store_records.add_model(records, store_records.with_trials(theirs, setup.newest, auth))
            update_roster(records, auth.model_, number, listed)


class _RecordAgain(Exception):
    """Advice by sensor. What was only too little is kept by the page, and added to."""

    def answer(self) -> Response:
        faults = {
            sensor: {"message": why or _REDO, "keep": getattr(why, "cause", 0) == Cause.TOO_LITTLE}
            for sensor, why in self.args[0].items()
        }
        return JSONResponse({"outcome": "unusable", "faults": faults})


class _OnlyItself:
    """Middleware that refuses other sites' pages, also under a name that they point at loopback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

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

        await self._app(scope, paced(scope, receive, _LIMITS), sending)


def _read(form: Annotated[Upload, Depends(Upload.of)], sensors: str) -> list[Sample]:
    """The samples. `sensors` names each file's, so that no file is dropped unnoticed."""
    samples: list[Sample] = []
    named = list(zip(form.files, sensors.split(","), strict=False))
    for sensor in SENSORS:
        if not (files := [file for file, name in named if name == sensor]):
            continue
        try:
            found = form.model_copy(update={"files": files}).read([sensor], Policy(), _LIMITS)
            if not any(found):
                raise InputError(f"The files hold no {sensor}.")
            if sensor == "ecg":
                starter(sensor, far=FAR).observe(found)  # This refuses several leads.
        except InputError as error:
            ERRORS.warning("%s", printable(str(error)))
            raise _RecordAgain({sensor: _NO_ECG if sensor == "ecg" else ""}) from None
        samples += filter(None, found)
    return samples


_Samples = Annotated[list[Sample], Depends(_read)]


def page_server(folder: Path, encoder: str | None = None) -> uvicorn.Server:
    """The page under uvicorn. It takes no key, so run it on loopback alone."""
    app = _page(TrialStore(folder, encoder))
    return uvicorn.Server(configure(app, _LIMITS, ws="none", log_level="warning"))


def _page(trial: TrialStore) -> FastAPI:
    """The page shows the `detail` of a 404 or 409, so those are worded for visitors."""
    app, store = FastAPI(openapi_url=None), trial.store
    app.add_middleware(_OnlyItself)
    explain_errors(app)
    app.exception_handler(_RecordAgain)(lambda _, error: error.answer())

    def enrolled(person: str) -> str:
        if person not in store:
            raise HTTPException(404, f"{person} is no longer enrolled.")
        return checked_id(person)

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        return {
            "people": [trial.standing(person) for person in store.people],
            "far": FAR,
            "most_pieces": store.authenticator.most_pieces,
            "folder": str(trial.folder),
            "encoder": trial.encoder,
            "recogniser": recogniser_installed(),
        }

    @app.get("/api/name")
    def new_name(person: str) -> dict[str, str]:
        try:
            person = checked_id(_PASTED_ALONG.sub("", person))
        except InputError:
            advice = f"Give a name of 1 to {LONGEST_NAME} letters, spaces, signs or emoji."
            raise HTTPException(409, advice) from None
        if person in store:
            raise HTTPException(409, f"{person} is enrolled already. Sign in, or use another name.")
        return {"person": person}

    @app.get("/api/person")
    def standing(person: str) -> dict[str, Any]:
        return trial.standing(enrolled(person))

    @app.get("/api/prompt")
    def prompt(purpose: Literal["enroll", "verify", "more"]) -> dict[str, str]:
        typed, spoken = _SENTENCES[purpose]
        return {"keystroke": prompts.fresh_prompt(typed), "voice": prompts.fresh_prompt(spoken)}

    @app.post("/api/enroll")
    def enroll(person: str, samples: _Samples) -> dict[str, Any]:
        sensors = [sensor for sensor in SENSORS if any(sensor in one for one in samples)]
        if faults := trial.enroll(new_name(person)["person"], sensors, samples):
            raise _RecordAgain(faults)
        return {"outcome": "enrolled", "sensors": sensors}

    @app.post("/api/verify")
    def verify(
        person: str, samples: _Samples, attempt: str = "", typed: str = "", said: str = ""
    ) -> dict[str, Any]:
        """Any text may be typed, but only `typed` is learned from. Speech must be any `said`."""
        person = enrolled(person)
        try:
            if said:
                prompts.check_spoken(said, samples)
        except UnusableError as error:
            raise _RecordAgain({"voice": str(error)}) from None
        # Nobody has further ECG files at hand, so an ECG alone is decided at once.
        extend, prompted = any(set(sample) != {"ecg"} for sample in samples), False
        with suppress(UnusableError, InputError):
            samples, prompted = prompts.check_followed(prompts.checked_prompt(typed), samples), True
        try:
            decision = store.verify(
                person, samples, extend=extend, attempt=attempt or None, prompted=prompted
            )
        except InputError:
            if attempt:
                return {"outcome": "expired", "person": person}
            raise
        if decision.outcome == Outcome.UNUSABLE:
            raise _RecordAgain({label: decision.evidence[label].reason for label in decision.needs})
        told = {name: getattr(decision, name) for name in ("outcome", "cause", "attempt")}
        parts = {label: _scored(part) for label, part in decision.evidence.items()}
        return trial.standing(person) | told | {"fused": _scored(decision), "evidence": parts}

    @app.post("/api/confirm")
    def confirm(person: str, attempt: str) -> dict[str, Any]:
        try:
            return {"learned": store.confirm(enrolled(person), attempt)} | trial.standing(person)
        except InputError:
            raise HTTPException(409, "That try is too old to confirm. Sign in again.") from None

    @app.post("/api/revert")
    def revert(person: str, attempt: str) -> None:
        store.revert(enrolled(person), attempt=attempt)

    @app.post("/api/unlock")
    def unlock(person: str) -> None:
        store.unlock(enrolled(person))

    @app.post("/api/erase")
    def erase(person: str) -> None:
        store.erase(enrolled(person))

    @app.get("/{name:path}")
    def file(name: str) -> Response:
        if name not in ("", "try.css", "try.js", "biochord.js"):
            return Response(status_code=404)
        path = STATIC / (name or "try.html")
        return FileResponse(path, media_type=_MEDIA_TYPES[path.suffix])

    return app


def _scored(part: Any) -> dict[str, float] | None:
    scored = {"score": float(part.score), "threshold": float(part.threshold)}
    return scored if all(map(math.isfinite, scored.values())) else None
