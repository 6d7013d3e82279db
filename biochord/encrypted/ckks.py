"""Dot products under CKKS (Cheon, Kim, Kim and Song 2017), by TenSEAL, from bytes to bytes.

The degree is 8192, with a modulus of 160 bits. For 128-bit security the homomorphic encryption
standard allows 218 at that degree, and SEAL refuses more.

A vector is padded to whole ciphertexts, so that the sum runs over all slots. Every slot then holds
the whole product, and none a partial sum.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.encrypted.messages import MessageError
from biochord.errors import StoreError, needs_extra

DEGREE, MODULUS_BITS, SCALE = 8192, (60, 40, 60), 2.0**40
SLOTS = DEGREE // 2
LARGEST = 2.0 ** (MODULUS_BITS[0] - 1) / SCALE
"""A product of this size wraps around."""

# Two polynomials at two primes take 262,144 bytes before compression.
_MOST_BYTES = 270_000
# Real noise is about 1e-5. A wrong key leaves noise as large as `LARGEST`.
_MOST_NOISE = 1e-3
# TenSEAL's protocol buffer: a size, the length of one ciphertext, and after that the scale.
_FRAME = re.compile(rb"\x0a(?:\x01\x01|\x02\x80\x20)\x12([\x80-\xff]{2}[\x01-\x7f])")
_SCALE_FIELD = b"\x19" + np.array(SCALE, "<f8").tobytes()


class KeySet(NamedTuple):
    """The key that encrypts, the keys that multiply and rotate, and the one that decrypts."""

    public: bytes
    evaluation: bytes
    secret: bytes


def new_keys() -> KeySet:
    """A fresh set. Each part holds only its own keys."""
    tenseal = _tenseal()
    context = tenseal.context(
        tenseal.SCHEME_TYPE.CKKS, DEGREE, coeff_mod_bit_sizes=list(MODULUS_BITS), n_threads=1
    )
    context.global_scale = SCALE
    context.generate_galois_keys()
    parts = (
        context.serialize(
            save_public_key=part == "public",
            save_secret_key=part == "secret",
            save_galois_keys=part == "evaluation",
            save_relin_keys=part == "evaluation",
        )
        for part in KeySet._fields
    )
    return KeySet(*parts)


class Keys:
    """One part of a `KeySet`, with what it can do."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        try:
            self.context = _tenseal().context_from(data, n_threads=1)
        except (ValueError, RuntimeError) as error:
            raise StoreError(f"TenSEAL cannot read these keys: {error}") from error

    def encrypt(self, vector: Array) -> list[bytes]:
        """A ciphertext for each `SLOTS` numbers."""
        rows = np.pad(vector, (0, -len(vector) % SLOTS)).reshape(-1, SLOTS)
        return [_tenseal().ckks_vector(self.context, row.tolist()).serialize() for row in rows]

    def check(self, ciphertexts: Sequence[bytes]) -> None:
        """Raise `MessageError` unless these are such as `encrypt` gives."""
        for ciphertext in ciphertexts:
            self._load(ciphertext, fresh=True)

    def dot(self, left: Sequence[bytes], right: Sequence[bytes]) -> bytes:
        """The encrypted dot product of two encrypted vectors."""
        loaded = [[self._load(one, fresh=True) for one in side] for side in (left, right)]
        with _refusing():
            total, *others = (one.mul_(other) for one, other in zip(*loaded, strict=True))
            for product in others:
                total.add_(product)
            return bytes(total.sum_().serialize())

    def decrypt(self, product: bytes) -> float:
        """What `dot` computed.

        Under another key, or after damage, the slots differ or are far from real. A random
        decryption passes for real twice in a billion times.
        """
        (ciphertext,) = self._load(product, fresh=False).ciphertext()
        plain = _tenseal().sealapi.Plaintext()
        # TenSEAL divides a product by a prime near the scale, and takes it for the scale.
        *_, prime = self.context.seal_context().data.first_context_data().parms().coeff_modulus()
        with _refusing():
            self.context.decryptor().data.decrypt(ciphertext, plain)
            slots = np.array(self._encoder.decode_complex(plain)) * (prime.value() / SCALE)
        value = float(slots.real.mean())
        if not np.abs(slots - value).max() < _MOST_NOISE:
            raise MessageError("The score decrypts to noise: it is damaged, or of other keys.")
        return value

    @cached_property
    def _encoder(self) -> Any:
        return _tenseal().sealapi.CKKSEncoder(self.context.seal_context().data)

    def _load(self, data: bytes, *, fresh: bool) -> Any:
        if len(data) > _MOST_BYTES:
            raise MessageError(
                f"A ciphertext is too large: {len(data):,} bytes, over {_MOST_BYTES:,}."
            )
        # TenSEAL trusts its input, and can crash on a vector with no ciphertext or with many.
        frame = _FRAME.match(data)
        length = sum((byte & 127) << 7 * i for i, byte in enumerate(frame[1])) if frame else 0
        if not frame or data[frame.end() + length :] != _SCALE_FIELD:
            raise MessageError("A ciphertext is damaged, or has another length or scale.")
        with _refusing():
            vector = _tenseal().ckks_vector_from(self.context, data)
        (own,) = vector.ciphertext()
        found = vector.size(), own.coeff_modulus_size(), own.size(), own.scale
        if found != ((SLOTS, 2) if fresh else (1, 1)) + (2, SCALE) or own.is_transparent():
            raise MessageError(f"A ciphertext is no encrypted {'vector' if fresh else 'score'}.")
        return vector


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError, IndexError, OverflowError, MemoryError) as error:
        raise MessageError(f"A ciphertext is damaged, or of other parameters: {error}.") from error


def _tenseal() -> Any:
    with needs_extra("Encrypted matching", "encrypted"):
        import tenseal
        import tenseal.sealapi
    return tenseal
