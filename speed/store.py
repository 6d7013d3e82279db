"""Verifying one person in a store of 100,000, against a store of 10 and against no store."""

import resource
import tempfile
import time
from pathlib import Path

import biochord as bc
from biochord.service.storage.key_files import new_key
from speed.timing import Ratio, side_by_side

SIZES = (100_000, 10)
ROUNDS = 15


def measure() -> list[Ratio]:
    people = bc.datasets.simulated(14, ["ecg"], seconds=10)
    auth = bc.Authenticator(["ecg"], far=0.01).fit(people)
    templates = auth.make_templates(auth.observe(people.samples("p002")))
    first, *probes = bc.datasets.simulated(1, ["ecg"], sessions=2 * ROUNDS + 1, seconds=10).samples(
        "p001"
    )
    policy = bc.service.Policy(free_failures=1000, lock_at=1000)

    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for size in SIZES:
            auth.templates.clear()
            auth.templates.update((f"user {number}", templates) for number in range(size - 1))
            path, began = Path(folder, f"{size}.db"), time.process_time()
            store = bc.Store.create(path, auth, policy=policy, key=new_key())
            print(
                f"     A store of {size:,}: {path.stat().st_size / 1e6:,.0f} MB, made in "
                f"{time.process_time() - began:.1f} s of CPU; peak memory "
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB"
            )
            store.enroll("alice", first)
            unseen = iter(probes)
            jobs.append(lambda store=store, unseen=unseen: store.verify("alice", next(unseen)))
        auth.enroll("alice", first)
        large, small, bare = side_by_side(
            *jobs, lambda: auth.verify("alice", probes[0]), rounds=ROUNDS
        )
    return [
        Ratio("Guarded verify among 100,000", "among 10", large, small, must=1 / 1.5, aim=1),
        Ratio("Store.verify", "Authenticator.verify", small, bare, must=1 / 3, aim=1 / 1.5),
    ]
