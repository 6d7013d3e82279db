"""Grants: signed, short-lived proof that one person may use one device.

The store holds the key that signs, so all hosts sign and publish alike. Of every earlier key it
keeps the public half, with the time until which it is published. Such a key never signs again.
"""

import hashlib
import json
import math
import secrets
import time
from pathlib import Path
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.utils import base64url_encode

from biochord.errors import InputError, StoreError
from biochord.service.people.records import PersonRecords
from biochord.service.server.gate import ERRORS
from biochord.service.storage import store_records
from biochord.service.storage.database import Database
from biochord.service.storage.key_files import append_private, as_ascii, read_private
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import RETIRED_SIGNING_KEYS, SIGNING_KEY

ISSUER = "biochord"
# RFC 9864 renames this to "Ed25519", which PyJWT 2.15 refuses.
ALGORITHM = "EdDSA"


class Grants:
    """Signs JWTs with the store's Ed25519 key, and follows another process's rotation.

    Args:
        database: The store. It gets a key if it has none.
        file: A key as PEM, which is made if it is missing. If the store has never had that key, it
            takes it, and withdraws its others.
    """

    def __init__(self, database: Database, file: Path | None = None) -> None:
        self._database = database
        given = [_from_file(one) for one in (store_records.signing_key_file(database), file) if one]
        with database.transaction() as records:
            for key in given or [Ed25519PrivateKey.generate()] * (not records.get(SIGNING_KEY)):
                _install(records, key, overlap=0)
            if file and _public(given[-1]) != _public(_current(records)):
                ERRORS.warning("The key in %s is retired, and is not used.", file)

    @property
    def public_key(self) -> str:
        """Of the key that signs now, as PEM."""
        with self._database.transaction(write=False) as records:
            key = _current(records).public_key()
        return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()

    @property
    def jwks(self) -> dict[str, Any]:
        """The key that signs now and those still in their overlap, as a JSON Web Key Set."""
        with self._database.transaction(write=False) as records:
            keys, retired = [_public(_current(records))], records.get(RETIRED_SIGNING_KEYS, {})
        keys += [key for key, until in retired.items() if until > time.time()]
        return {"keys": [_jwk(key) for key in keys]}

    def issue(self, person: str, device: str, seconds: int, nonce: str = "") -> str:
        """A token whose `sub` is the person and whose `aud` is the device."""
        with self._database.transaction(write=False) as records:
            key, now = _current(records), int(time.time())
        claims = {"iss": ISSUER, "sub": person, "aud": device, "iat": now, "exp": now + seconds}
        claims |= {"jti": secrets.token_hex(16)} | ({"nonce": nonce} if nonce else {})
        return jwt.encode(claims, key, ALGORITHM, {"kid": _jwk(_public(key))["kid"]})

    def rotate(self, overlap: float) -> None:
        """Sign with a new key, and publish the earlier ones for at most `overlap` more seconds."""
        if not 0 <= overlap < math.inf:
            raise InputError(f"The overlap must be 0 or more seconds, got {overlap:g}.")
        with self._database.transaction() as records:
            _install(records, Ed25519PrivateKey.generate(), overlap)
            PersonRecords.of_nobody(records).log("rotate signing key", "done", "")


def _install(records: SealedRecords, key: Ed25519PrivateKey, overlap: float) -> None:
    """Make a key the one that signs, unless the store has had it."""
    retired = records.get(RETIRED_SIGNING_KEYS, {})
    had = retired | ({_public(_current(records)): math.inf} if records.get(SIGNING_KEY) else {})
    if _public(key) not in had:
        # With no overlap the time is 0, which is past even on a host whose clock is behind.
        end = time.time() + overlap if overlap else 0
        retired = {old: min(until, end) for old, until in had.items()}
        records.put(SIGNING_KEY, _as_pem(key))
    records.put(RETIRED_SIGNING_KEYS, retired)


def _current(records: SealedRecords) -> Ed25519PrivateKey:
    return _parse(records.get(SIGNING_KEY), "The store")


def _from_file(file: Path) -> Ed25519PrivateKey:
    # Should two servers both add a key, both go on to use the first.
    if not file.exists() or not read_private(file):
        append_private(file, _as_pem(Ed25519PrivateKey.generate()))
    return _parse(read_private(file), file)


def _parse(content: bytes, origin: object) -> Ed25519PrivateKey:
    try:
        key = pem.load_pem_private_key(as_ascii(content).encode(), None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise StoreError(f"{origin} must hold an Ed25519 key as PEM. Delete it to get a new one.")
    return key


def _as_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


def _public(key: Ed25519PrivateKey) -> str:
    return base64url_encode(key.public_key().public_bytes_raw()).decode()


def _jwk(public: str) -> dict[str, str]:
    """A public key whose id is its thumbprint by RFC 7638."""
    jwk = {"crv": "Ed25519", "kty": "OKP", "x": public}
    thumbprint = hashlib.sha256(json.dumps(jwk, separators=(",", ":")).encode()).digest()
    return jwk | {"kid": base64url_encode(thumbprint).decode(), "use": "sig", "alg": ALGORITHM}
