"""The commands that keep running, `serve`, `try` and `monitor`, and those for keys and moving."""

import math
import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import biochord as bc
from biochord.cli import options
from biochord.cli.store import LOCKED, Person, StorePath
from biochord.errors import InputError, UnknownPersonError

_File = Annotated[Path | None, Option(metavar="FILE", exists=True, help="For HTTPS, as PEM.")]


def serve(
    store: StorePath,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    tls_cert: _File = None,
    tls_key: _File = None,
    max_body: Annotated[float, Option(metavar="MB", help="The largest request.")] = 32,
    per_minute: Annotated[int, Option(metavar="N", help="Requests by one API key.")] = 600,
    signing_key: Annotated[
        Path | None, Option(metavar="FILE", help="Replaces the key that signs grants.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may send samples.")
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=1, help="Processes; one for each core.")] = 1,
) -> None:
    """Serve a store over HTTP.

    Clients need a key from `biochord api-key`.

    Example: biochord serve --store people.db --port 8000
    """
    from biochord.service.server import Limits, make_server
    from biochord.service.server.running import listen, run_workers

    if not 0 < max_body * 1e6 < math.inf:
        raise InputError(f"--max-body must be a positive number of MB, got {max_body:g}.")
    if tls_key and not tls_cert:
        raise InputError("--tls-key needs its certificate. Give --tls-cert too.")
    limits = Limits(body=round(max_body * 1e6), per_minute=per_minute)
    opened = bc.Store.open(store)
    settings: dict[str, Any] = {
        "limits": limits,
        "signing_key": signing_key,
        "origins": allow_origin or [],
    }
    running: dict[str, Any] = {
        "ssl_certfile": tls_cert,
        "ssl_keyfile": tls_key,
        "log_level": "warning",
        "workers": workers,
    }
    # Made also for workers, so that a mistake shows once, and before any of them starts.
    server = make_server(opened, **settings, **running)
    try:
        server.config.load()
    except OSError as error:
        raise InputError(
            f"Cannot use {tls_cert} for TLS ({error}). Give --tls-cert and its --tls-key, as PEM."
        ) from error
    listener = listen(host, port)
    if tls_cert is None and host not in ("127.0.0.1", "::1", "localhost"):
        print(
            "Warning: without --tls-cert, recordings and keys travel in the clear.", file=sys.stderr
        )
    address = f"{'https' if tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
    print(f"Serving {opened.path} at {address} (the API is described at /docs)", flush=True)
    if workers == 1:
        server.run([listener])
    else:
        run_workers(store, listener, settings, **running)


def try_it(
    folder: Annotated[
        Path | None,
        Option(
            metavar="DIR", file_okay=False, help="For the store; by default in your data folder."
        ),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8642,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    encoder: options.Encoder = None,
) -> None:
    """Enrol yourself on a local page, sign in, and let a friend try.

    Example: biochord try
    """
    import platformdirs

    from biochord.service.server.running import listen
    from biochord.service.server.trial import page_server

    listener = listen("127.0.0.1", port)
    folder = folder or platformdirs.user_data_path("biochord", appauthor=False) / "try"
    server = page_server(folder, encoder)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"Try it at {address} (Ctrl+C stops it). People are kept in {folder}", flush=True)
    if browser:
        # A browser in the terminal would not return until it has its page.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.run([listener])


def monitor(
    person: Person,
    streams: Annotated[list[str], Argument(metavar="STREAM...", help="Names of LSL streams.")],
    store: StorePath,
    modality: options.ReadModality = None,
    unit: options.Unit = None,
    channels: options.Channels = None,
) -> None:
    """Authenticate a person continuously from live sensors, and print each change of state.

    It ends with "locked" and exits with 4: on a stranger, a long silence, or a closed stream.

    Example: biochord monitor alice Muse --store people.db
    """
    opened = bc.Store.open(store)
    if person not in opened:
        raise UnknownPersonError.about(person)
    names, told = options.split_names(channels), None
    chunks = bc.listen(*streams, modality=modality, unit=unit, channels=names)
    watched = opened.monitor(person)
    try:
        with watched:
            for chunk in chunks:
                if (state := watched.feed(chunk)) == "locked":
                    break
                if state != told:
                    print(watched, flush=True)
                    told = state
    finally:
        # Whatever ends it, the last line must not say "trusted".
        print(watched, flush=True)
    raise Exit(LOCKED)


def api_key(
    store: StorePath,
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="The client. Without it, they are listed.")
    ] = None,
    admin: Annotated[bool, Option("--admin", help="It may enrol, revoke and unlock.")] = False,
    withdraw: Annotated[bool, Option("--withdraw", help="Make its key useless.")] = False,
) -> None:
    """Make a key for a client of the server, and print it once.

    Example: biochord api-key front-desk --admin --store people.db
    """
    keys = bc.service.ApiKeys(bc.Store.open(store))
    if name is None and (admin or withdraw):
        raise InputError("Name the client, as in: biochord api-key front-desk --admin")
    if name is None:
        listed = [client.name + " (administrator)" * client.admin for client in keys.clients()]
        print("\n".join(listed) or "There are no API keys.")
    elif withdraw:
        keys.withdraw(name)
        print(f"Withdrew the key of {name}.")
    else:
        print(keys.issue(name, admin=admin))


def rotate_key(
    store: StorePath,
    destroy_old: Annotated[
        bool, Option("--destroy-old", help="Destroy its older keys, and so every backup.")
    ] = False,
) -> None:
    """Encrypt the store under a new key.

    The key is a random one, or that in BIOCHORD_NEW_KEY.

    Example: biochord rotate-key --store people.db
    """
    opened = bc.Store.open(store)
    opened.rotate_key(os.environ.get("BIOCHORD_NEW_KEY") or None, destroy_old=destroy_old)
    if (file := opened.database.keys.file) is None:
        print("Rotated. Set BIOCHORD_KEY to the new key. Earlier backups still need the old one.")
    else:
        old = "are destroyed" if destroy_old else "stay there too, for backups"
        print(f"Rotated. The new key is in {file}. Back it up again. The older ones {old}.")


def adopt_keys(store: StorePath) -> None:
    """Declare this the live store, and the owner of its key file's ownerless keys.

    `rotate-key --destroy-old` here then makes all its copies useless, and any store that shares
    the key file and has not adopted its keys.

    Example: biochord adopt-keys --store people.db
    """
    opened = bc.Store.open(store)
    if not (files := opened.adopt_keys()):
        raise InputError(f"The key is {opened.database.keys}, and no key file has any to adopt.")
    print(f"Noted in {' and '.join(map(str, files))} that {opened.path} is the live store.")


def rotate_signing_key(
    store: StorePath,
    overlap: Annotated[
        float, Option(metavar="SECONDS", help="How long the old key stays published.")
    ] = 3600,
    withdraw: Annotated[bool, Option("--withdraw", help="Unpublish all older keys now.")] = False,
) -> None:
    """Sign grants with a new key, on all hosts at once.

    Example: biochord rotate-signing-key --store people.db
    """
    from biochord.service.server.grants import Grants

    Grants(bc.Store.open(store).database).rotate(0 if withdraw else overlap)
    old = "are withdrawn" if withdraw else f"stay published for at most {overlap:g} s"
    print(f"Rotated. Older keys {old}. Give offline devices the new /public-key.")


def key_path(store: StorePath) -> None:
    """Show where the store's key is, and where it belongs.

    Example: biochord key-path --store people.db
    """
    database = bc.Store.open(store).database
    print(f"The key is {database.keys}")
    if database.keys.file not in (None, home := database.keys.places(database.id)[0]):
        print(f"One copied folder gives away both it and the store. Move it to {home}")


def move(
    destination: Annotated[
        str, Argument(metavar="DESTINATION", help="A new file, or a postgresql:// URL.")
    ],
    store: StorePath,
    keep: Annotated[bool, Option("--keep", help="Leave the store where it is too.")] = False,
) -> None:
    """Move a store between files and PostgreSQL, with all that is in it.

    Example: biochord move postgresql://biochord@db/people --store people.db
    """
    opened = bc.Store.open(store)
    moved = opened.move(destination, keep=keep)
    print(
        f"{'Copied' if keep else 'Moved'} {opened.path} to {moved.path}. "
        f"Its key is {moved.database.keys}."
    )
