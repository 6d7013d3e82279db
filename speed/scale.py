"""Time and peak memory of an evaluation at 100 and at 1,000 simulated people."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import biochord as bc
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.runner import Runner
from speed.timing import Ratio

MOST_BYTES = 2e9


def measure() -> list[Ratio]:
    features = {}
    for people in (100, 1000):
        # A process of its own, since a peak is never reset.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            features[people], total, peak = pool.submit(_run, people).result()
        print(f"     Evaluate {people:,} people: {total:.0f} s, peak memory {peak / 1e9:.2f} GB")
        if peak > MOST_BYTES:
            sys.exit(f"MISS Peak memory must stay under {MOST_BYTES / 1e9:g} GB.")
    work = "Features of 1,000 people"
    return [Ratio(work, "100 people", features[1000], features[100], must=1 / 12, aim=1 / 10)]


def _run(people: int) -> tuple[float, float, float]:
    """Seconds for the features alone and for a whole evaluation, and the peak in bytes."""
    auth = bc.Authenticator(["eeg", "ecg"], far=0.01, window=10)
    marks = []
    for count in (2, people):  # The first run only warms up.
        cohort = bc.datasets.simulated(count, ["eeg", "ecg"])
        extract(auth.plan()[0], cohort, Runner(progress=False))
        marks.append(time.perf_counter())
    str(bc.evaluate(auth, cohort, progress=False))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    in_bytes = peak if sys.platform == "darwin" else 1024 * peak
    return marks[1] - marks[0], time.perf_counter() - marks[1], in_bytes
