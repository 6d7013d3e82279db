"""A site with a password, and as its second factor the way that you type, or a recovery code.

See README.md beside this file. What concerns biochord is in `challenge`, `finish` and `recover`.
"""

import argparse
import base64
import hashlib
import hmac
import json
import os
import re
import secrets
import socket
import sqlite3
import threading
import time
import unicodedata
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.error import HTTPError
from urllib.request import Request as Call
from urllib.request import urlopen

import jwt
import uvicorn
from fastapi import Body, Cookie, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

AUDIENCE = "web-login"
PROMPT = True  # Fresh sentences each time. A text of your own can stand here too.
SESSION_SECONDS = 3600
RECOVERY_CODES = 8
UNAVAILABLE = "The service that checks your typing cannot be reached. Try again in a moment."
Field = Annotated[str, Body(embed=True, max_length=2000)]


@dataclass
class Session:
    """One visit by someone who knew the password. They are signed in only once `verified`."""

    name: str
    person: str  # Their id in biochord.
    account: tuple | None = None  # A new account's row, which is written once they have enrolled.
    may_enrol: bool = False
    prompt: str = ""  # That of an enrolment under way.
    nonce: str = ""
    attempts: list[str] = field(default_factory=list)  # The tries that this visit opened.
    verified: bool = False
    expires: float = field(default_factory=lambda: time.time() + SESSION_SECONDS)


def create_site(server: str, api_key: str, database: str | Path = "users.db") -> FastAPI:
    site, sessions = FastAPI(openapi_url=None), {}
    keys = jwt.PyJWKClient(f"{server}/.well-known/jwks.json")

    def biochord(path: str, body: dict | None = None) -> dict | None:
        """The server's answer to a GET, or to a POST of `body`. None for an unknown id or try."""
        headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
        call = Call(server + path, None if body is None else json.dumps(body).encode(), headers)
        try:
            with urlopen(call, timeout=30) as answer:
                return json.load(answer)
        except (OSError, ValueError) as error:
            if isinstance(error, HTTPError) and error.code in (400, 404):
                return None
            print(f"biochord did not answer: {error}")
            raise HTTPException(503, UNAVAILABLE) from None

    def sql(query: str, *values: object) -> list[tuple]:
        with closing(sqlite3.connect(database)) as connection, connection:
            return connection.execute(query, values).fetchall()

    def current(session: Annotated[str, Cookie()] = "") -> Session:
        found = sessions.get(session)
        if found and found.verified and not biochord(f"/people/{found.person}"):
            found.expires = 0  # They were revoked or erased.
        if not found or found.expires < time.time():
            raise HTTPException(401, "Your session has ended. Sign in again.")
        return found

    Current = Annotated[Session, Depends(current)]

    def signed_in(session: Current) -> Session:
        if not session.verified:
            raise HTTPException(401, "The second factor is missing.")
        return session

    SignedIn = Annotated[Session, Depends(signed_in)]

    def start(session: Session, response: Response) -> None:
        for cookie, old in list(sessions.items()):
            if old.expires < time.time() and sessions.pop(cookie, None) and old.account:
                with suppress(HTTPException):
                    biochord(f"/people/{old.person}/erase", {})  # An abandoned registration.
        sessions[cookie := secrets.token_urlsafe()] = session
        response.set_cookie("session", cookie, httponly=True, samesite="strict")

    sql("CREATE TABLE IF NOT EXISTS accounts (key TEXT PRIMARY KEY, name, person, salt, hash)")
    sql("CREATE TABLE IF NOT EXISTS codes (person TEXT, hash BLOB)")

    @site.middleware("http")
    async def never_cached(request: Request, call_next) -> Response:
        """Otherwise Back shows the account after signing out."""
        response = await call_next(request)
        response.headers["Cache-Control"] = "no-store"
        return response

    @site.get("/", response_class=HTMLResponse)
    def page() -> str:
        return Path(__file__).with_name("index.html").read_text("utf-8").replace("{server}", server)

    @site.post("/register")
    def register(name: Field, password: Field, response: Response) -> None:
        name = name.strip()
        if not 0 < len(name) <= 60 or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
            raise HTTPException(400, "Choose a name of 1 to 60 characters.")
        if len(password) < 8:
            raise HTTPException(400, "Choose a password of 8 or more characters.")
        if sql("SELECT 1 FROM accounts WHERE key = ?", name_key(name)):
            raise HTTPException(409, "That name is taken.")
        # An id of its own, so that no account gets the enrolment of an earlier one of that name.
        person = f"{re.sub('[^a-z0-9]', '', name.lower())}-{secrets.token_hex(8)}".lstrip("-")
        salt = os.urandom(16)
        row = (name_key(name), name, person, salt, hashed(password, salt))
        start(Session(name, person, row, may_enrol=True), response)

    @site.post("/login")
    def login(name: Field, password: Field, response: Response) -> None:
        found = sql("SELECT name, person, salt, hash FROM accounts WHERE key = ?", name_key(name))
        name, person, salt, known = found[0] if found else ("", "", b"", b"")
        if not hmac.compare_digest(hashed(password, salt), known):
            raise HTTPException(401, "Wrong name or password.")
        start(Session(name, person), response)

    @site.post("/challenge")
    def challenge(
        session: Current, request: Request, more: Annotated[bool, Body(embed=True)] = False
    ) -> dict:
        """A token and the text to type. With `more`, it continues this visit's open try."""
        terms = {"device": AUDIENCE, "visitor": request.client.host, "prompt": PROMPT}
        if session.may_enrol:
            # Ten sentences can outlast a token, so the page asks for a new one for the same text.
            terms |= {"purpose": "enroll", "overwrite": True, "prompt": session.prompt or PROMPT}
        elif biochord(f"/people/{session.person}"):
            # The password has passed, so the page may know how many tries are left.
            terms |= {"purpose": "verify", "extend": True, "tries_left": True}
            terms |= {"attempt": session.attempts[-1]} if more and session.attempts else {}
        else:
            return {"purpose": "recover"}  # Revoked. The password alone must not enrol anew.
        if not (issued := biochord(f"/people/{session.person}/tokens", terms)):
            raise HTTPException(503, UNAVAILABLE)
        session.nonce = issued["nonce"]
        if session.may_enrol:
            session.prompt = issued["prompt"]
        elif issued["attempt"] not in session.attempts:
            session.attempts = [*session.attempts[-9:], issued["attempt"]]
        shown = ("token", "prompt", "tries_left", "retry_after", "locked")
        return {"purpose": terms["purpose"]} | {name: issued.get(name) for name in shown}

    @site.post("/enrolled")
    def enrolled(session: Current) -> dict:
        """Make the account, once the server has the enrolment. A new one gets recovery codes."""
        if not session.may_enrol or not biochord(f"/people/{session.person}"):
            raise HTTPException(400, "Your typing is not set up yet.")
        if account := session.account:
            try:
                sql("INSERT INTO accounts VALUES (?, ?, ?, ?, ?)", *account)
            except sqlite3.IntegrityError:
                session.expires = 0
                raise HTTPException(401, "Someone took that name meanwhile.") from None
        for other in list(sessions.values()):
            if other.person == session.person and other is not session:
                other.expires = 0  # A visit from before a revocation stays ended.
        session.account, session.may_enrol, session.verified = None, False, True
        return new_codes(session) if account else {"codes": []}

    @site.post("/finish")
    def finish(session: Current, grant: Field) -> None:
        nonce, session.nonce = session.nonce, ""
        try:
            key = keys.get_signing_key_from_jwt(grant)
            claims = jwt.decode(grant, key, audience=AUDIENCE, issuer="biochord", leeway=5)
        except jwt.PyJWTError:
            raise HTTPException(401, "That sign-in could not be checked. Try again.") from None
        if claims["sub"] != session.person or claims.get("nonce") != nonce:
            raise HTTPException(401, "That grant is for another login.")
        session.verified, session.attempts = True, []

    @site.post("/recover")
    def recover(session: Current, code: Field) -> None:
        """Take a recovery code in place of the typing, and let the templates learn from it."""
        path = f"/people/{session.person}"
        is_enrolled = biochord(path)  # First, so that no code is spent while the server is down.
        spend = "DELETE FROM codes WHERE person = ? AND hash = ? RETURNING 1"
        if not sql(spend, session.person, code_hash(code)):
            raise HTTPException(400, "That code is wrong, or was used before.")
        session.verified, session.may_enrol = bool(is_enrolled), not is_enrolled
        # Only this visit's last try is known to be the owner's. Any other may be a stranger's, so
        # the ids come from the session and never from the page. An unused token made no try.
        attempts, session.attempts = session.attempts, []
        for attempt in reversed(attempts):
            if biochord(f"{path}/confirm", {"attempt": attempt}):
                break
        biochord(f"{path}/unlock", {})

    @site.post("/codes")
    def new_codes(session: SignedIn) -> dict:
        """Replace the recovery codes. Each has 80 random bits, and is shown only now."""
        made = [base64.b32encode(os.urandom(10)).decode() for _ in range(RECOVERY_CODES)]
        sql("DELETE FROM codes WHERE person = ?", session.person)
        for code in made:
            sql("INSERT INTO codes VALUES (?, ?)", session.person, code_hash(code))
        return {"codes": ["-".join(re.findall("....", code)) for code in made]}

    @site.get("/account")
    def account(session: SignedIn) -> dict:
        left = sql("SELECT 1 FROM codes WHERE person = ?", session.person)
        return {"name": session.name, "codes_left": len(left)}

    @site.post("/logout")
    def logout(response: Response, session: Annotated[str, Cookie()] = "") -> None:
        if session in sessions:
            sessions[session].expires = 0
        response.delete_cookie("session")

    return site


def name_key(name: str) -> str:
    """One spelling for names that differ only in case, width or spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def hashed(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=5)


def code_hash(code: str) -> bytes:
    """Of a code however it is typed. No code holds 0, 1 or 8, so those stand for O, I and B."""
    plain = unicodedata.normalize("NFKC", code).upper().translate(str.maketrans("018", "OIB"))
    return hashlib.sha256(re.sub("[^A-Z2-7]", "", plain).encode()).digest()


def start_biochord(path: Path, port: int) -> tuple[str, str]:
    """Serve a store in this process, making it if need be. Gives the address and a new API key."""
    import biochord as bc
    from biochord.service.server import make_server

    if not path.exists():
        bc.Store.create(path, bc.starter("keystroke", far=0.01))
    keys = bc.service.ApiKeys(store := bc.Store.open(path))
    # A key cannot be shown again, so that of the last run is replaced.
    if any(client.name == AUDIENCE for client in keys.clients()):
        keys.withdraw(AUDIENCE)
    key = keys.issue(AUDIENCE, admin=True)
    origins = [f"http://{host}:{port}" for host in ("127.0.0.1", "localhost")]
    server, listener = make_server(store, origins=origins), socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}", key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=8001)
    parser.add_argument("--folder", type=Path, default=Path("web-login-data"))
    options = parser.parse_args()
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except OSError as error:
        parser.exit(1, f"Cannot serve on port {options.port}: {error}. Give another --port.\n")
    port = listener.getsockname()[1]
    options.folder.mkdir(0o700, parents=True, exist_ok=True)
    if key := os.environ.get("BIOCHORD_API_KEY"):
        server = os.environ.get("BIOCHORD_URL", "http://127.0.0.1:8000").rstrip("/")
    else:
        server, key = start_biochord(options.folder / "people.db", port)
    site = create_site(server, key, options.folder / "users.db")
    print(f"Open http://127.0.0.1:{port} (Ctrl+C stops it)", flush=True)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(site, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
