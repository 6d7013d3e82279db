"""Comparing all strategies, and a second run with the cache, against one plain evaluation."""

import tempfile
from pathlib import Path

import biochord as bc
from speed.timing import Ratio, side_by_side
from speed.workload import manifest


def measure() -> list[Ratio]:
    auth = bc.Authenticator(["eeg", "ecg"], far=0.01, window=10)
    with tempfile.TemporaryDirectory() as scratch:
        people = bc.Cohort.from_manifest(manifest(Path(scratch)))
        plain, compared, cached = side_by_side(
            lambda: str(bc.evaluate(auth, people, progress=False)),
            lambda: str(bc.compare(auth, people, progress=False)),
            lambda: str(bc.evaluate(auth, people, cache=Path(scratch, "cache"), progress=False)),
            rounds=1,
        )
    return [
        Ratio("Compare all strategies", "one evaluation", compared, plain, must=1 / 3, aim=1 / 2),
        Ratio("Evaluate again with the cache", "without", cached, plain, must=5, aim=10),
    ]
