"""The key holder: it decrypts scores, decides, and counts tries."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from biochord.authenticator import person_id
from biochord.encrypted.ckks import Keys
from biochord.encrypted.messages import Message, MessageError, Role, pack, seal, unpack, unseal
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Assessment
from biochord.service.guards import Account, Policy

LIFETIME = 300
"""The seconds within which a probe must be answered, by the clocks of both sides."""

# Far above any cosine, and any normalised score of a person against themselves.
_MOST_SCORE = 256.0


class KeyHolder(Role):
    """Holds the secret key, and answers accept or reject. No decrypted value ever leaves it.

    A CKKS decryption beside its ciphertext gives the key away (Li and Micciancio 2021). Tries are
    counted in memory: to keep them through a restart, `save` before passing an answer on.

    Attributes:
        calibration: The rule and threshold that decide.
        policy: Its `free_failures`, `wait` and `lock_at` apply.
    """

    kind = "encrypted key holder"

    def __init__(
        self,
        key_set: bytes,
        secret_key: bytes,
        note_key: bytes,
        calibration: CalibratedRule,
        policy: Mapping[str, Any],
        accounts: Sequence[Mapping[str, Any]] = (),
        used: Mapping[str, int] | None = None,
        forgotten: int = 0,
    ) -> None:
        self._key_set, self._keys, self._note_key = key_set, Keys(secret_key), note_key
        self.calibration, self.policy = calibration, Policy(**policy)
        self._accounts = {own["person"]: Account(**own) for own in accounts}
        self._used, self._forgotten, self._lock = dict(used or {}), forgotten, threading.Lock()

    def answer(self, score: bytes) -> bytes:
        """The sealed answer to what `EncryptedMatcher.compare` gave, for `Sensor.decision`.

        A person who has to wait, or is locked, is rejected with nothing decrypted.

        Raises:
            MessageError: The score is damaged, foreign, stale or used already. One that came
                with a fresh note from the sensor side counts as a failed try.
        """
        message = unpack("score", self._key_set, score)
        note = unseal("score", self._note_key, message.note)
        person, ticket, accepted = note["person"], note["ticket"], False
        with self._lock:
            now = time.time()
            self._use(ticket, note["time"], now)
            account = self._accounts.setdefault(person, Account(person))
            if not (wait := account.wait(self.policy, now)):
                account.fail(ticket, self.policy, now)
                if accepted := self._accepts(note, message.ciphertexts):
                    del self._accounts[person]
        verdict = np.array([accepted, wait], float)
        told = seal("answer", self._note_key, person=person, ticket=ticket, verdict=verdict)
        return pack("answer", self._key_set, Message(told))

    def unlock(self, person: str) -> None:
        """Forget a person's failed tries."""
        with self._lock:
            self._accounts.pop(person_id(person), None)

    def _use(self, ticket: str, made: int, now: float) -> None:
        # Tickets are kept only while fresh, so a clock that is set back must not revive older ones.
        for old in [old for old, then in self._used.items() if then < now - LIFETIME]:
            self._forgotten = max(self._forgotten, self._used.pop(old))
        if abs(now - made) > LIFETIME or made <= self._forgotten:
            raise MessageError(
                f"The probe is over {LIFETIME} s old, or the clocks of the sensor side and the "
                "key holder differ. Try again."
            )
        if ticket in self._used:
            raise MessageError("This probe was answered already. Record anew.")
        self._used[ticket] = made

    def _accepts(self, note: Mapping[str, Any], ciphertexts: Sequence[bytes]) -> bool:
        if "assessed" not in note:
            raise MessageError("The sensor side runs an older biochord. Upgrade it.")
        pads, columns = note["pads"], note["columns"]
        if len(ciphertexts) != len(pads):
            raise MessageError(f"The score has {len(ciphertexts)} ciphertexts, not {len(pads)}.")
        sums = np.array([self._keys.decrypt(one) for one in ciphertexts]) - pads
        if not (np.abs(sums) < _MOST_SCORE).all():
            raise MessageError("The score is not that of this probe and this person's template.")
        scores = np.where(columns < 0, np.nan, sums[columns])
        trial = Assessment(scores[None], *note["assessed"])
        return bool(self.calibration.decide_assessed(trial).accepted[0])

    def _state(self) -> dict[str, Any]:
        with self._lock:
            return {
                "key_set": self._key_set,
                "secret_key": self._keys.data,
                "note_key": self._note_key,
                "calibration": self.calibration,
                "policy": asdict(self.policy),
                "accounts": [asdict(account) for account in self._accounts.values()],
                "used": dict(self._used),
                "forgotten": self._forgotten,
            }
