"""`python -m tests.service.make_fixture`: write the store that pins the current file format.

Run it once for a new format, and keep the folders of earlier ones. If the test of a released
format fails, stores in use have changed their scores: mend the code, and leave the fixture be.
Everything in it is simulated, and its key protects nothing.
"""

import json
import shutil
from pathlib import Path

import numpy as np

import biochord as bc
from biochord import state
from biochord.datasets.simulation import SENSORS
from biochord.service.database import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
KEY = "0123456789abcdef" * 4


def pack(sample):
    """The recordings themselves are kept, so that the simulators are free to change."""
    return state.dumps(
        {
            source: vars(one) | {"data": one.data.astype(np.float32)}
            if isinstance(one, bc.Signal)
            else vars(one)
            for source, one in sample.items()
        }
    )


def unpack(blob):
    return {
        source: (bc.Signal if "data" in parts else bc.Keystrokes)(**parts)
        for source, parts in state.loads(blob).items()
    }


def scores(decision):
    return {label: part.score for label, part in decision.evidence.items()} | {
        "fused": decision.score,
        "threshold": decision.threshold,
    }


def main():
    folder = FIXTURES / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    people = bc.datasets.simulated(9, SENSORS, seconds=10)
    *background, alice, bob = people.people
    auth = bc.Authenticator(SENSORS, far=0.05, window=10).fit(people.subset(background))
    store = bc.Store.create(folder / "people.db", auth, key=KEY)
    blob = pack(people.samples(alice)[1])
    (folder / "probe.bin").write_bytes(blob)
    expected = {}
    for name, person in {"alice": alice, "bob": bob}.items():
        store.enroll(name, first := people.samples(person)[0])
        auth.enroll(name, first)
        expected[name] = scores(auth.verify(name, unpack(blob)))
    # Carol was enrolled from the probe, which pins the marks too.
    store.enroll("carol", unpack(blob))
    (folder / "scores.json").write_text(json.dumps(expected, indent=2, allow_nan=False) + "\n")
    print({file.name: file.stat().st_size for file in folder.iterdir()})


if __name__ == "__main__":
    main()
