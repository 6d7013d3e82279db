"""One try through all three roles, and its steps."""

from biochord.encrypted.messages import pack, unpack


def probe_of(roles, sample, person="ada"):
    return roles.sensor.probe(person, roles.matcher.claim(person), sample)


def score_of(roles, sample, person="ada"):
    return roles.matcher.compare(probe_of(roles, sample, person))


def verify(roles, sample, person="ada"):
    return roles.sensor.decision(person, roles.key_holder.answer(score_of(roles, sample, person)))


def opened(roles, kind, data):
    signed = kind in ("enrolment", "probe")
    return unpack(
        kind, roles.matcher.key_set, data, roles.matcher.verifying_key if signed else None
    )


def holding(roles, kind, data, ciphertexts):
    """A message with other ciphertexts, whose digest and signature are right all the same."""
    message = opened(roles, kind, data)._replace(ciphertexts=ciphertexts)
    signing_key = None if kind == "score" else roles.sensor.signing_key
    return pack(kind, roles.matcher.key_set, message, signing_key)
