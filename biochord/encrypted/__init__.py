"""Matching under homomorphic encryption, by three roles that exchange only bytes.

Fit what `prepare` gives, and call `setup` where the secret key is to live. Using the roles takes
the "encrypted" extra.
"""

import secrets
from dataclasses import asdict
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from biochord.authenticator import Authenticator, as_authenticator
from biochord.encrypted.ckks import new_keys
from biochord.encrypted.key_holder import KeyHolder
from biochord.encrypted.matcher import EncryptedMatcher
from biochord.encrypted.messages import KEY_SET_BYTES, MessageError
from biochord.encrypted.scoring import prepare
from biochord.encrypted.sensor import Sensor
from biochord.service.guards import Policy, as_policy

__all__ = ["EncryptedMatcher", "KeyHolder", "MessageError", "Roles", "Sensor", "prepare", "setup"]


class Roles(NamedTuple):
    """The three roles of one key set."""

    sensor: Sensor
    matcher: EncryptedMatcher
    key_holder: KeyHolder


def setup(auth: Authenticator, policy: Policy | None = None) -> Roles:
    """Fresh keys for a fitted model, with nobody enrolled. Call it on the key holder's machine.

    Args:
        auth: What `prepare` gave, fitted.
        policy: The limits on failed tries; a store's by default.

    Raises:
        InputError: Its scores are not dot products.
        MissingExtraError: TenSEAL is not installed.
    """
    policy = as_policy(policy)
    records = as_authenticator(auth).records()
    # The sensor side has no use for the background's trials.
    model = Authenticator.from_records(*(records[k] for k in ("settings", "model", "calibration")))
    keys, signing = new_keys(), Ed25519PrivateKey.generate()
    key_set, note_key = secrets.token_bytes(KEY_SET_BYTES), secrets.token_bytes(32)
    limits = asdict(policy.at(auth.far))
    return Roles(
        Sensor(key_set, model, keys.public, signing.private_bytes_raw(), note_key),
        EncryptedMatcher(key_set, keys.evaluation, signing.public_key().public_bytes_raw()),
        KeyHolder(key_set, keys.secret, note_key, auth.calibration_, limits),
    )
