"""Grants: signed, short-lived proof that one person may use one device."""

import secrets
import time
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from biochord.errors import StoreError
from biochord.service.key_files import read_private, write_private

ISSUER = "biochord"


class Grants:
    """Signs JWTs with an Ed25519 key from an owner-only file, which is made if it is missing."""

    def __init__(self, file: Path) -> None:
        if not file.exists():
            made = Ed25519PrivateKey.generate().private_bytes(
                pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()
            )
            write_private(file, made, replace=False)
        try:
            key = pem.load_pem_private_key(read_private(file), None)
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise StoreError(f"{file} must hold an Ed25519 key as PEM. Delete it to get a new one.")
        self._key = key
        self.public_key = (
            key.public_key()
            .public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
            .decode()
        )

    def issue(self, person: str, device: str, seconds: int) -> str:
        """A token whose `sub` is the person and whose `aud` is the device."""
        now = int(time.time())
        claims = {"iss": ISSUER, "sub": person, "aud": device, "iat": now, "exp": now + seconds}
        return jwt.encode(claims | {"jti": secrets.token_hex(16)}, self._key, algorithm="EdDSA")
