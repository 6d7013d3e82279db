"""`python -m tests.service.measure_lock`: a stranger's chance before the lock, in docs/security.md.

The first 31 people of cmu-keystroke are the background. The other 20 enrol on ten entries of day
1. Each of them then attacks each other one twice, from the 11th entry of days 1 and 7.
"""

import os
from pathlib import Path

import numpy as np

import biochord as bc
from biochord.fusion.trials import Assessment

people = bc.datasets.cmu_keystroke(Path(os.environ["BIOCHORD_DATA"]).expanduser() / "cmu-keystroke")
background, users = people.people[:31], people.people[31:]
typed = {person: people.samples(person) for person in users}
fitted = bc.Authenticator(["keystroke"], far=0.01).fit(people.subset(background))
for person in users:
    fitted.enroll(person, typed[person][:10])
tried = [e for person in users for day in (0, 300) for e in typed[person][day + 10 : day + 60]]
# All at once, by the two steps that `verify` takes for each.
gallery = fitted.templates
compared = fitted.model_.compare(list(gallery.items()), [fitted.observe(e) for e in tried], gallery)
quality = compared.quality.repeat(len(users), axis=0)
scores, penalty, cause = (
    a.reshape(-1, 1) for a in (compared.scores, compared.penalty, compared.cause)
)
trials = Assessment(scores, quality, penalty, cause)
for far in (0.05, 0.01):
    decided = fitted.with_far(far).calibration_.decide_assessed(trials).accepted
    # From strangers x days x tries x victims to attacks x tries.
    attacks = decided.reshape(len(users), 2, 50, len(users)).transpose(0, 3, 1, 2)
    accepted = attacks[~np.eye(len(users), dtype=bool)].reshape(-1, 50)
    lock = bc.service.Policy().at(far).lock_at
    chances = {tries: f"{accepted[:, :tries].any(axis=1).mean():.1%}" for tries in (5, lock, 50)}
    print(f"FAR {far:g}: {accepted.mean():.2%} of tries; by tries {chances}; the lock is at {lock}")
