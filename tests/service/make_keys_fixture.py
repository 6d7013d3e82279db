"""Writes fixtures/rotated-keys: a key file with notes, and a store with retired signing keys.

It was run once, and its output stays as it is. The keys in it protect nothing.
"""

import json
import os
import shutil
from unittest.mock import patch

import biochord as bc
from biochord.service.server.grants import Grants
from biochord.service.storage import sqlite
from tests.service.make_fixture import FIXTURES, KEY

FOLDER, HOME = FIXTURES / "rotated-keys", "/srv/log in/people.db"


def at_home():
    return patch.object(sqlite._Tables, "place", lambda _: HOME)


if __name__ == "__main__":
    FOLDER.mkdir()
    (file := FOLDER / "people.key").touch(0o600)
    file.write_text(f"{KEY}\n")
    os.environ["BIOCHORD_KEY_FILE"] = str(file)
    with at_home():
        store = bc.Store.open(shutil.copy(FIXTURES / "format-2/keystroke.db", FOLDER / "people.db"))
        store.adopt_keys()
        store.rotate_key()
    grants = Grants(store.database)
    for overlap in (0, 1e10):
        grants.rotate(overlap)
    (FOLDER / "jwks.json").write_text(json.dumps(grants.jwks, indent=1) + "\n")
