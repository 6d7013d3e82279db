import hashlib
import hmac

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import biochord as bc
from biochord.keys import UnlockError
from biochord.keys.envelope import Envelope
from tests.keys.vectors import DEVICE_KEY

HELPER = Envelope.fresh(DEVICE_KEY).seal(b"content")


def test_the_documented_format_opens_with_rfc_5869_written_out():
    def hkdf(material, salt, info):
        return hmac.digest(hmac.digest(salt, material, hashlib.sha256), info + b"\1", "sha256")

    header = HELPER[:34]
    key = hkdf(hkdf(DEVICE_KEY, header[6:22], b"biochord device key"), header, b"biochord helper")
    assert header[:6] == b"BCKEY\1"
    assert AESGCM(key).decrypt(header[22:], HELPER[34:], header) == b"content"


def test_every_changed_bit_and_every_cut_is_noticed():
    number = int.from_bytes(HELPER)
    flipped = [(number ^ 1 << bit).to_bytes(len(HELPER)) for bit in range(8 * len(HELPER))]
    for damaged in [*flipped, *(HELPER[:end] for end in range(len(HELPER))), HELPER + b"\0"]:
        with pytest.raises(UnlockError):
            Envelope.open(damaged, DEVICE_KEY)


def test_a_later_format_is_named():
    with pytest.raises(UnlockError, match="format 2"):
        Envelope.open(HELPER[:5] + b"\2" + HELPER[6:], DEVICE_KEY)


def test_a_passphrase_opens_however_its_accents_are_composed():
    helper = Envelope.fresh("caf\u00e9 au lait").seal(b"content")
    assert Envelope.open(helper, "cafe\u0301 au lait")[1] == b"content"
    with pytest.raises(UnlockError, match="secret is wrong"):
        Envelope.open(helper, "cafe au lait")


@pytest.mark.parametrize("secret", [None, "", "hunter2", b"", b"hunter2 as bytes", 12345678])
def test_a_missing_or_short_secret_is_refused_and_not_shown(secret):
    with pytest.raises(bc.InputError, match="passphrase") as raised:
        Envelope.fresh(secret)
    assert "hunter2" not in str(raised.value)


def test_helper_data_must_be_bytes():
    with pytest.raises(bc.InputError, match="bytes from lock"):
        Envelope.open("alice.helper", DEVICE_KEY)
