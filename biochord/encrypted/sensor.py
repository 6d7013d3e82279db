"""The sensor side: it gates, checks and encrypts, and is the only role that sees a recording."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.authenticator import Authenticator, person_id
from biochord.decision import Cause, Outcome
from biochord.encrypted.ckks import LARGEST, SLOTS, Keys
from biochord.encrypted.messages import Message, MessageError, Role, pack, seal, unpack, unseal
from biochord.encrypted.scoring import encrypted_labels, plan_sums, probe_terms, template_terms
from biochord.errors import InputError, UnusableError
from biochord.fusion.trials import Assessment
from biochord.matching.base import NO_FEATURES
from biochord.pipeline.front_end import Windows, usable
from biochord.pipeline.gallery import Reference
from biochord.pipeline.pooling import one_by_one
from biochord.pipeline.wording import MATCH, MISMATCH, refusals, sentences
from biochord.service.guards import checked_id
from biochord.service.people.answers import GuardedDecision, refusal

_MOST_CIPHERTEXTS = 64
_MOST_WAITING = 1000
# A template and a probe each end in a secret random factor. Their product hides the score until
# the key holder takes it off, so a score of any other pair lands far outside the possible ones.
_TEMPLATE_FACTOR = 512.0
_PROBE_FACTOR = 0.99 * LARGEST / _TEMPLATE_FACTOR
# What a claim holds of a reference, which is all but its templates.
_KEPT = ("conditions", "self_match", "forgery_scores")
_CHANCE = secrets.SystemRandom()


@dataclass(eq=False, repr=False)
class Sensor(Role):
    """Turns recordings into encrypted enrolments and probes, and reads the answers.

    It holds the model, the public key, a key to sign with, and one that it shares with the key
    holder. It cannot decrypt a template. Whoever has its file can get in as anyone.
    """

    kind = "encrypted sensor"

    key_set: bytes
    auth: Authenticator
    public_key: bytes
    signing_key: bytes
    note_key: bytes
    waiting: dict[str, str] = field(default_factory=dict)  # Unanswered probes: person by ticket.

    def __post_init__(self) -> None:
        self._keys, self._labels = Keys(self.public_key), encrypted_labels(self.auth)

    def enroll(self, person: str, *samples: Any) -> bytes:
        """An enrolment, for `EncryptedMatcher.enroll`.

        Raises:
            InputError: The id is too long, or holds a character that cannot be printed.
            UnusableError: A required modality has too little that is usable.
        """
        return self.encrypt_enrolment(person, self.auth.observe(*samples))

    def probe(self, person: str, claim: bytes, *samples: Any) -> bytes:
        """A try at being this person, for `EncryptedMatcher.compare`.

        Args:
            person: The id claimed.
            claim: What `EncryptedMatcher.claim` gave for it.
            samples: The recordings.

        Raises:
            UnusableError: The gate or a check wants another recording. That costs no try.
        """
        return self.encrypt_probe(person, claim, self.auth.observe(*samples))

    def decision(self, person: str, answer: bytes) -> GuardedDecision:
        """What the key holder said of a probe that this sensor made. It holds no score.

        Raises:
            MessageError: The answer is damaged, is about another person or probe, or was read.
        """
        note = unseal("answer", self.note_key, unpack("answer", self.key_set, answer).note)
        name = person_id(person)
        if note["person"] != name:
            raise MessageError(f"The answer is about another person than {person!r}.")
        if self.waiting.pop(note["ticket"], None) != name:
            raise MessageError("The answer was used already, or is to another sensor's probe.")
        accepted, wait = note["verdict"].tolist()
        if accepted:
            return GuardedDecision(Outcome.ACCEPT, MATCH, person=name)
        return refusal(wait) if wait else GuardedDecision(Outcome.REJECT, MISMATCH)

    def encrypt_enrolment(self, person: str, windows: Windows) -> bytes:
        """`enroll`, from what `Authenticator.observe` gave."""
        name, reference = checked_id(person), self.auth.make_templates(windows)
        terms = {
            label: template_terms(self.auth.model_.matchers_[label], reference[label])
            for label in self._labels
            if label in reference
        }
        factors = _TEMPLATE_FACTOR * np.array([_CHANCE.uniform(0.5, 1) for _ in terms])
        note = seal(
            "claim",
            self.note_key,
            person=name,
            enrolled=list(reference),
            lengths={label: len(own) for label, own in terms.items()},
            factors=factors,
            **{name: getattr(reference, name) for name in _KEPT},
        )
        vectors = {k: np.append(terms[k], factor) for k, factor in zip(terms, factors, strict=True)}
        return self._sent("enrolment", note, vectors, person=name)

    def encrypt_probe(self, person: str, claim: bytes, windows: Windows) -> bytes:
        """`probe`, from what `Authenticator.observe` gave."""
        name, model = person_id(person), self.auth.model_
        claimed = unpack("claim", self.key_set, claim)
        known = unseal("claim", self.note_key, claimed.note)
        if known["person"] != name:
            raise MessageError(f"The claim is of another person than {person!r}.")
        labels = model.front_end.labels
        reference = Reference(dict.fromkeys(known["enrolled"]), *(known[k] for k in _KEPT))
        assessed = model.compare([(name, reference)], [windows], scored=False)
        trial, present = self._decidable(assessed.over_references(), windows)
        sums, columns = plan_sums(self.auth.calibration_, present, trial)

        factors = dict(zip(known["lengths"], known["factors"], strict=True))
        vectors, groups, pads = {}, [], np.zeros(len(sums))
        for row, weights in enumerate(sums):
            group = {k: weight for k, weight in zip(labels, weights, strict=True) if weight}
            for label, weight in group.items():
                terms = np.zeros(known["lengths"][label])
                real = assessed.trimmed.get((0, 0, labels.index(label)), windows)
                # What a gate shows to be forged has no features, and counts as a try all the same.
                one = model.fitted(label)
                for part in (one.pooling.pools if one.pooling else one_by_one)(usable(real, label)):
                    terms += part.gain * probe_terms(one.matcher, [part.values])
                    pads[row] -= weight * part.offset
                factor = _PROBE_FACTOR * _CHANCE.uniform(-1, 1) / len(group)
                vectors[label] = np.append(weight * terms, factor)
                pads[row] += factor * factors[label]
            groups.append(list(group))
        ticket = secrets.token_hex(16)
        note = seal(
            "score",
            self.note_key,
            person=name,
            ticket=ticket,
            time=int(time.time()),
            assessed=[trial.quality, trial.penalty, trial.cause],
            columns=columns,
            pads=pads,
        )
        probe = self._sent("probe", note, vectors, person=name, sums=groups, of=claimed.mark)
        self.waiting[ticket] = name
        if len(self.waiting) > _MOST_WAITING:
            self.waiting.pop(next(iter(self.waiting)), None)
        return probe

    def _decidable(self, trial: Assessment, windows: Windows) -> tuple[Assessment, Array]:
        """The trial, and which modalities have a score, if enough are left to decide on."""
        present = trial.enrolled & np.isfinite(trial.quality[0])
        if trial.forged.any():
            # Spoiling another modality must not buy a forger a free retry.
            trial.cause[trial.unusable] = Cause.FORGERY.code
        if (left := present & ~trial.unusable[0]).sum() < self.auth.calibration_.required_:
            lacking = refusals(self.auth.front_end_.labels, windows, trial, ~left)
            raise UnusableError(sentences(lacking), next(iter(lacking.values())).cause)
        return trial, present

    def _sent(self, kind: str, note: bytes, vectors: dict[str, Array], **header: Any) -> bytes:
        counts = {label: -(len(vector) // -SLOTS) for label, vector in vectors.items()}
        if sum(counts.values()) > _MOST_CIPHERTEXTS:
            raise InputError(
                f"These vectors take {sum(counts.values())} ciphertexts, and a message holds "
                f"{_MOST_CIPHERTEXTS}. Use fewer channels or features."
            )
        if not all(np.isfinite(vector).all() for vector in vectors.values()):
            raise UnusableError(NO_FEATURES)
        ciphertexts = [one for vector in vectors.values() for one in self._keys.encrypt(vector)]
        message = Message(note, ciphertexts, header | {"counts": counts})
        return pack(kind, self.key_set, message, self.signing_key)
