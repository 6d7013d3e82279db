"""Helper data as it is stored: encrypted and authenticated under the second secret.

Format 1 is "BCKEY", the byte 1, a salt of 16 bytes, a nonce of 12, and the content under
AES-256-GCM with those 34 bytes as associated data. The costs of Argon2id belong to the format,
so helper data can neither lower them nor ask for endless work.
"""

import unicodedata
from enum import Enum
from typing import Final, NamedTuple, TypeAlias

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from biochord.errors import InputError, UnlockError
from biochord.matching.tokens import random_bytes

KEY_BYTES = 32
FORMAT = 1
_MAGIC = b"BCKEY"
_SALT = slice(6, 22)
_NONCE = slice(22, 34)
HEADER_BYTES = _NONCE.stop
_TAG_BYTES = 16
_SHORTEST_PASSPHRASE = 8
# RFC 9106's second recommended setting: 64 MiB.
_ARGON2 = {"iterations": 3, "lanes": 4, "memory_cost": 1 << 16}


class NoSecret(Enum):
    """The type of `NO_SECRET`."""

    NO_SECRET = "no secret"


NO_SECRET: Final = NoSecret.NO_SECRET
"""Locks with the biometric alone. Whoever has the helper data can then find the key."""

Secret: TypeAlias = bytes | str | NoSecret
"""A device key of at least 32 random bytes, or a passphrase."""


class Envelope(NamedTuple):
    """The header of some helper data, and the key that its salt and the second secret give."""

    header: bytes
    master: bytes

    @classmethod
    def fresh(cls, secret: Secret) -> "Envelope":
        """One with a new salt and nonce."""
        header = _MAGIC + bytes([FORMAT]) + random_bytes(HEADER_BYTES - _SALT.start)
        return cls(header, _master(secret, header[_SALT]))

    @classmethod
    def open(cls, helper: bytes, secret: Secret) -> tuple["Envelope", bytes]:
        """The envelope of this helper data, and its content."""
        if not isinstance(helper, bytes | bytearray | memoryview):
            raise InputError(f"Helper data is the bytes from lock, got {type(helper).__name__}.")
        header, body = bytes(helper[:HEADER_BYTES]), bytes(helper[HEADER_BYTES:])
        if not header.startswith(_MAGIC) or len(body) < _TAG_BYTES:
            raise UnlockError("This is no helper data, or it was cut short. Restore it.")
        if (found := header[len(_MAGIC)]) != FORMAT:
            raise UnlockError(
                f"The helper data has format {found}, and this release reads {FORMAT}. "
                "It was changed, or needs a newer biochord."
            )
        envelope = cls(header, _master(secret, header[_SALT]))
        try:
            return envelope, AESGCM(envelope.derive("helper")).decrypt(header[_NONCE], body, header)
        except InvalidTag:
            raise UnlockError(
                "The secret is wrong, or the helper data was changed or cut short."
            ) from None

    def seal(self, content: bytes) -> bytes:
        """The helper data. Call it once: the nonce is fixed."""
        cipher = AESGCM(self.derive("helper"))
        return self.header + cipher.encrypt(self.header[_NONCE], content, self.header)

    def derive(self, purpose: str, material: bytes = b"") -> bytes:
        """A key for one purpose, which needs both the second secret and `material`."""
        return _hkdf(self.master + material, self.header, purpose)


def _master(secret: Secret, salt: bytes) -> bytes:
    # These messages never show the secret.
    if secret is NO_SECRET:
        return _hkdf(b"", salt, "no secret")
    if isinstance(secret, str):
        # Keyboards differ in how they compose accents.
        text = unicodedata.normalize("NFKC", secret)
        if len(text) < _SHORTEST_PASSPHRASE:
            raise InputError(f"A passphrase needs at least {_SHORTEST_PASSPHRASE} characters.")
        stretcher = Argon2id(salt=salt, length=KEY_BYTES, **_ARGON2)  # type: ignore[arg-type]
        return stretcher.derive(text.encode(errors="surrogatepass"))
    if not isinstance(secret, bytes | bytearray) or len(secret) < KEY_BYTES:
        raise InputError(
            f"secret must be a passphrase as text, or a device key of at least {KEY_BYTES} random "
            f"bytes, as from secrets.token_bytes({KEY_BYTES})."
        )
    return _hkdf(bytes(secret), salt, "device key")


def _hkdf(material: bytes, salt: bytes, purpose: str) -> bytes:
    return HKDF(hashes.SHA256(), KEY_BYTES, salt, f"biochord {purpose}".encode()).derive(material)
