"""`python -m tests.service.measure_adaptation [NAME...]`: the figures in docs/deployment.md.

Every try goes through a store, whose waits and locks are lifted so that each one is scored.
"""

import os
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

import biochord as bc
from biochord.service.storage.key_files import new_key

DATA = Path(os.environ.get("BIOCHORD_DATA", "")).expanduser()
ENTRIES_A_DAY, LATE = 50, 5


def play(auth, tries, adapt):
    """By kind, the share accepted of tries given as (kind, person claimed, sample).

    Under "confirmed", owners confirm their own rejected tries, and nothing else is confirmed.
    """
    policy = bc.service.Policy(free_failures=10**6, lock_at=10**6, adapt=adapt)
    accepted = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        store = bc.Store.create(Path(folder, "s.db"), auth, policy=policy, key=new_key())
        for kind, person, sample in tries:
            accepted[kind].append(bool(decision := store.verify(person, sample)))
            if adapt == "confirmed" and kind.startswith("owners") and not decision:
                store.confirm(person, decision.attempt)
    return {k: f"{np.mean(v):.1%} of {len(v)}" for k, v in accepted.items() if "early" not in k}


@cache
def typists():
    """The first 31 are the background, and the other 20 enrol on ten entries of day 1."""
    people = bc.datasets.cmu_keystroke(DATA / "cmu-keystroke")
    auth = bc.Authenticator(["keystroke"], far=0.01).fit(people.subset(people.people[:31]))
    typed = {person: people.samples(person) for person in people.people[31:]}
    for person, entries in typed.items():
        auth.enroll(person, entries[:10])
    return auth, typed


def logins(typed, owners, stranger, first_day=0):
    """Twelve a day from its 11th entry, each after a try of `stranger(person, its number)`."""
    for day in range(first_day, 8):
        for login in range(12):
            for person in owners:
                at, when = day * ENTRIES_A_DAY + 10 + login, ", early" * (day < LATE)
                yield "strangers" + when, person, typed[stranger(person, 12 * day + login)][at]
                yield "owners" + when, person, typed[person][at]


def compare(label, owners, stranger):
    auth, typed = typists()
    # Without adaptation the early days leave no trace.
    for adapt, first_day in (("confirmed", 0), (True, 0), (False, LATE)):
        found = play(auth, logins(typed, owners, stranger, first_day), adapt)
        print(f"{label}, adapt={adapt}:", found, flush=True)


def typing():
    """All the others try in turns."""
    people = list(typists()[1])
    compare("typing", people, lambda p, n: [o for o in people if o != p][n % (len(people) - 1)])


def pulling():
    """Every other person is attacked by the one stranger who types most like them."""
    auth, typed = typists()
    ranks = {p: auth.identify(entries[10:22]).scores for p, entries in typed.items()}
    nearest = {p: max(set(typed) - {p}, key=lambda other: ranks[other][p]) for p in typed}
    compare("the nearest stranger", list(typed)[::2], lambda person, _: nearest[person])


def heart():
    """Half are the background. The rest enrol on session 1, log in on 2, and are tested on 3."""
    weeks, years = (bc.datasets.heartprint(DATA / "heartprint", years=y) for y in (False, True))
    auth = bc.Authenticator(["ecg"], far=0.01).fit(weeks.subset(weeks.people[::2]))
    users = []
    for person in weeks.people[1::2]:
        try:
            auth.enroll(person, weeks.samples(person, "1"))
            users.append(person)
        except bc.UnusableError:
            print(f"{person} cannot enrol")
    tries = []
    for when, cohort in (("weeks", weeks), ("years", years)):
        for entry in (e for e in cohort if e.person in users and e.session != "1"):
            sample, at = entry.load(), users.index(entry.person)
            other = users[(at + 1 + len(tries) % 29) % len(users)]
            tries.append((f"strangers, {when}", other, sample))
            tries.append((f"owners, {when}", entry.person, sample))
    for adapt in ("confirmed", True, False):
        print(f"heartprint, adapt={adapt}:", play(auth, tries, adapt), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (typing, pulling, heart)}
    for name in sys.argv[1:] or parts:
        parts[name]()
