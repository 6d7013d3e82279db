"""The matcher: it keeps encrypted templates, and scores them with public keys alone."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from itertools import islice

from biochord.authenticator import person_id
from biochord.encrypted.ckks import Keys
from biochord.encrypted.messages import Message, MessageError, Role, pack, unpack
from biochord.errors import AlreadyEnrolledError, UnknownPersonError


@dataclass(eq=False, repr=False)
class EncryptedMatcher(Role):
    """Computes encrypted scores. It holds no secret and no model, and can read no template.

    Attributes:
        templates: Each person's enrolment, as the sensor side sent it. Any mutable mapping may
            take its place, such as one over a database.
        key_set: The id that all messages of one `setup` carry.
        verifying_key: Checks the sensor side's signatures.
    """

    kind = "encrypted matcher"

    key_set: bytes
    evaluation_keys: bytes
    verifying_key: bytes
    templates: MutableMapping[str, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._keys = Keys(self.evaluation_keys)

    def enroll(self, enrolment: bytes, *, replace: bool = False) -> str:
        """Keep what `Sensor.enroll` gave, and return whose it is."""
        message = self._from_sensor("enrolment", enrolment)
        self._keys.check(message.ciphertexts)
        person: str = message.header["person"]
        if person in self.templates and not replace:
            raise AlreadyEnrolledError(f"{person!r} is enrolled already. Pass replace=True.")
        self.templates[person] = bytes(enrolment)
        return person

    def revoke(self, person: str) -> None:
        """Delete a person's templates."""
        del self.templates[self._enrolled(person)]

    def claim(self, person: str) -> bytes:
        """For `Sensor.probe`: how this person's enrolment was recorded, sealed for the checks."""
        return pack("claim", self.key_set, Message(self._enrolment(person).note))

    def compare(self, probe: bytes) -> bytes:
        """The encrypted score of what `Sensor.probe` gave, for `KeyHolder.answer`."""
        message = self._from_sensor("probe", probe)
        enrolment = self._enrolment(message.header["person"])
        if message.header["of"] != enrolment.mark:
            raise MessageError("The probe was made for another enrolment. Claim again.")
        probed, kept = _by_label(message), _by_label(enrolment)
        if any(len(own) != len(kept.get(label, ())) for label, own in probed.items()):
            raise MessageError("The probe has another length than the template.")
        sums = [
            self._keys.dot(*([one for k in labels for one in side[k]] for side in (kept, probed)))
            for labels in message.header["sums"]
        ]
        return pack("score", self.key_set, Message(message.note, sums))

    def _enrolled(self, person: str) -> str:
        if (name := person_id(person)) not in self.templates:
            raise UnknownPersonError.about(person)
        return name

    def _enrolment(self, person: str) -> Message:
        name = self._enrolled(person)
        enrolment = self._from_sensor("enrolment", self.templates[name])
        if enrolment.header["person"] != name:
            raise MessageError(f"The enrolment kept for {person!r} is another person's.")
        return enrolment

    def _from_sensor(self, kind: str, data: bytes) -> Message:
        message = unpack(kind, self.key_set, data, self.verifying_key)
        if sum(message.header["counts"].values()) != len(message.ciphertexts):
            raise MessageError(f"The {kind} has another length than it says.")
        return message


def _by_label(message: Message) -> dict[str, list[bytes]]:
    rest = iter(message.ciphertexts)
    return {label: list(islice(rest, count)) for label, count in message.header["counts"].items()}
