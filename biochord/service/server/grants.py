"""Grants: signed, short-lived proof that one person may use one device.

A grant is a JWT, signed with Ed25519, with `iss` "biochord", `sub` (the id as enrolled), `aud` (the
device), `iat`, `exp` and a unique `jti`. The signing key is made at the first start and kept in the
store, so all hosts sign alike. To replace it, restart with `--signing-key FILE`, which is made if
it is missing, and give the devices the new public key. A `people.db.grants.key` beside the store
counts as such a file.
"""

import hashlib
import json
import secrets
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm
from jwt.utils import base64url_encode

from biochord.errors import StoreError
from biochord.service.storage.database import Database
from biochord.service.storage.key_files import append_private, read_private
from biochord.service.storage.store_records import SIGNING_KEY, signing_key_file

ISSUER = "biochord"


class Grants:
    """Signs JWTs with an Ed25519 key: that in an owner-only file, or else the store's own.

    Either is made if it is missing. The store's own is the same on every host.
    """

    def __init__(self, source: Path | Database) -> None:
        try:
            found = _from_file(source) if isinstance(source, Path) else _from_store(source)
            key = pem.load_pem_private_key(found, None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise StoreError(
                f"{source} must hold an Ed25519 key as PEM. Delete it to get a new one."
            )
        self._key = key
        self.public_key = (
            key.public_key()
            .public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
            .decode()
        )
        jwk = OKPAlgorithm.to_jwk(key.public_key(), as_dict=True)
        # The key's id is its thumbprint by RFC 7638.
        canonical = json.dumps(jwk, sort_keys=True, separators=(",", ":")).encode()
        self._id = base64url_encode(hashlib.sha256(canonical).digest()).decode()
        self.jwks = {"keys": [jwk | {"kid": self._id, "use": "sig", "alg": "EdDSA"}]}

    def issue(self, person: str, device: str, seconds: int, nonce: str = "") -> str:
        """A token whose `sub` is the person and whose `aud` is the device."""
        now = int(time.time())
        claims = {"iss": ISSUER, "sub": person, "aud": device, "iat": now, "exp": now + seconds}
        claims |= {"jti": secrets.token_hex(16)} | ({"nonce": nonce} if nonce else {})
        return jwt.encode(claims, self._key, "EdDSA", {"kid": self._id})


def _from_file(file: Path) -> bytes:
    # Should two servers both add a key, both go on to use the first.
    if not file.exists() or not read_private(file):
        append_private(file, _new_key())
    return read_private(file)


def _from_store(database: Database) -> bytes:
    if file := signing_key_file(database):
        return _from_file(file)
    with database.transaction() as records:
        if not (key := records.get(SIGNING_KEY)):
            records.put(SIGNING_KEY, key := _new_key())
    return bytes(key)


def _new_key() -> bytes:
    return Ed25519PrivateKey.generate().private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
    )
