"""The bytes that pass between the roles, and the file that carries each role.

A message is a line with its kind and format, the id of its key set, a signature, a SHA-256, a line
of JSON and its parts. The sensor side signs what it sends. A note is a part that only the sensor
side and the key holder can read or change.
"""

import hashlib
import inspect
import json
import os
from collections.abc import Callable, MutableMapping, Sequence
from itertools import accumulate, pairwise
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from biochord import state
from biochord.errors import InputError
from biochord.model_file import read_model, write_model

FORMAT = 1
KEY_SET_BYTES = 16
MOST_BYTES = 16_000_000
"""The longest message that is read."""

_SIGNATURE_BYTES, _DIGEST_BYTES, _NONCE_BYTES = 64, 32, 12
_LONGEST_HEADER = 65_536


class MessageError(InputError):
    """A message that is damaged, oversized, foreign, stale or used already. It never accepts."""


class Message(NamedTuple):
    """What a message holds.

    Attributes:
        note: Sealed, by `seal`.
        ciphertexts: The CKKS ones.
        header: What the matcher has to read.
    """

    note: bytes
    ciphertexts: Sequence[bytes] = ()
    header: Any = None

    @property
    def mark(self) -> str:
        """What tells its note from all others."""
        return self.note[:_NONCE_BYTES].hex()


def pack(kind: str, key_set: bytes, message: Message, signing_key: bytes | None = None) -> bytes:
    """The message as bytes, signed if there is a key."""
    parts = [message.note, *message.ciphertexts]
    line = json.dumps([message.header, [len(part) for part in parts]]).encode()
    start, body = _title(kind) + key_set, b"".join([line, b"\n", *parts])
    digest, signature = hashlib.sha256(body).digest(), bytes(_SIGNATURE_BYTES)
    if signing_key is not None:
        signature = Ed25519PrivateKey.from_private_bytes(signing_key).sign(start + digest)
    return b"".join([start, signature, digest, body])


def unpack(kind: str, key_set: bytes, data: bytes, verifying_key: bytes | None = None) -> Message:
    """What `pack` was given, if the bytes are whole, of this kind and of this key set."""
    if not isinstance(data, bytes | bytearray):
        raise MessageError(f"The {kind} must be bytes, got {type(data).__name__}.")
    if len(data) > MOST_BYTES:
        raise MessageError(f"The {kind} is too large: {len(data):,} bytes, over {MOST_BYTES:,}.")
    title = _title(kind)
    if not data.startswith(title):
        raise MessageError(
            f"This is no {kind}, or it needs a newer biochord. It starts {bytes(data[:32])!r}."
        )
    ends = accumulate([len(title), KEY_SET_BYTES, _SIGNATURE_BYTES, _DIGEST_BYTES, len(data)])
    own, signature, digest, body = (bytes(data[start:end]) for start, end in pairwise(ends))
    if hashlib.sha256(body).digest() != digest:
        raise MessageError(f"The {kind} is damaged: it was changed or cut short.")
    if own != key_set:
        raise MessageError(
            f"The {kind} was made under other keys or another model. All three roles must come "
            "from one call of `setup`."
        )
    if verifying_key is not None:
        verifier = Ed25519PublicKey.from_public_bytes(verifying_key)
        try:
            verifier.verify(signature, title + own + digest)
        except InvalidSignature:
            raise MessageError(f"The {kind} is damaged, or is not the sensor side's.") from None
    elif any(signature):
        raise MessageError(f"The {kind} is damaged: it was changed or cut short.")
    return _parsed(kind, body)


def seal(kind: str, key: bytes, **content: Any) -> bytes:
    """A note of this kind. Numbers that must not show in its length belong in arrays."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, state.dumps(content), _title(kind))


def unseal(kind: str, key: bytes, note: bytes) -> dict[str, Any]:
    """What `seal` was given."""
    try:
        plain = AESGCM(key).decrypt(note[:_NONCE_BYTES], note[_NONCE_BYTES:], _title(kind))
    except (InvalidTag, ValueError):
        raise MessageError(f"The {kind}'s note is damaged, or of other keys.") from None
    content: dict[str, Any] = state.loads(plain)
    return content


def _title(kind: str) -> bytes:
    return f"biochord encrypted {kind} {FORMAT}\n".encode()


def _parsed(kind: str, body: bytes) -> Message:
    try:
        start = body.index(b"\n", 0, _LONGEST_HEADER) + 1
        header, sizes = json.loads(body[:start])
        if min(sizes) >= 0 and start + sum(sizes) == len(body):
            note, *ciphertexts = (body[a:b] for a, b in pairwise(accumulate([start, *sizes])))
            return Message(note, ciphertexts, header)
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise MessageError(f"The {kind} is damaged: its parts do not fit its header.")


class Role:
    """One party, which `setup` makes and a file carries to its own machine."""

    kind: ClassVar[str]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write all that this role knows, without pickle. Only the file's owner can read it."""
        # As bytes, keys and ciphertexts would be written as text, at twice the size.
        arrays = _converted(self._state(), lambda data: np.frombuffer(data, np.int8))
        write_model(path, self.kind, arrays, overwrite)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote. No stored code is run."""
        return cls(**_converted(read_model(path, cls.kind, dict), np.ndarray.tobytes))

    def _state(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, MutableMapping):
        # The copy lets other threads go on changing it.
        return {name: _converted(item, convert) for name, item in dict(value).items()}
    return convert(value) if isinstance(value, bytes | np.ndarray) else value
