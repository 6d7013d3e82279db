"""`python -m tests.service.make_fixture`: write the files that pin the current format.

Run it once for a new format, and keep the folders of earlier ones. If the test of a released
format fails, stores in use have changed their scores: mend the code, and leave the fixture be.
Everything in it is simulated, and its key protects nothing.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import biochord as bc
from biochord import state
from biochord.datasets.simulation import SENSORS
from biochord.matching import BioHash
from biochord.modalities import ECG, Keystroke
from biochord.service.storage import FORMAT
from tests.keys import vectors

FIXTURES = Path(__file__).parent / "fixtures"
KEY = "0123456789abcdef" * 4
FREE_TEXT = Keystroke(text="free", source="sentences")

SYSTEMS = {
    **{sensor: {"modalities": [sensor]} for sensor in SENSORS},
    "free-text": {"modalities": [FREE_TEXT]},
    "feature-fusion": {"modalities": ["ecg", "eog"], "fusion": "feature"},
    "either": {"modalities": ["ecg", "keystroke"], "fusion": "logistic", "min_modalities": 1},
    "biohash": {"modalities": [ECG(matcher=BioHash())]},
}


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


def probe():
    """Alice's later sample, which all formats share."""
    files = ("probe.bin", "sentences.bin")
    first, second = (unpack((FIXTURES / "format-1" / name).read_bytes()) for name in files)
    return first | second


def scores(decision):
    return {label: part.score for label, part in decision.evidence.items()} | {
        "fused": decision.score,
        "threshold": decision.threshold,
    }


def decisions(path, people=("alice", "bob")):
    """On a copy, since a store remembers the probe."""
    with tempfile.TemporaryDirectory() as scratch:
        store = bc.Store.open(shutil.copy(path, scratch), key=KEY)
        found = {person: store.verify(person, probe()) for person in people}
    return {person: [decision.outcome, scores(decision)] for person, decision in found.items()}


def later_life(folder):
    """What the store with two models and the saved model give, as they are and once changed."""
    with tempfile.TemporaryDirectory() as scratch:
        store = bc.Store.open(shutil.copy(folder / "generations.db", scratch), key=KEY)
        found = {"models": store.status()["model"].to_dict(), "as stored": decisions(store.path)}
        found["learned"] = store.drift("alice")["learned"].tolist()
        store.configure(far=0.1)
        found["configured"] = decisions(store.path)
        store.refit(auth := bc.Authenticator.load(folder / "ecg.model"))
        found |= {"moved": store.status()["model"].to_dict(), "refitted": decisions(store.path)}
        store.revert("alice")
        found["reverted"] = decisions(store.path)
    return found | {"thresholds": [a.calibration_.cut_ for a in (auth, auth.with_far(0.1))]}


def write_systems(folder):
    expected = {}
    for name, settings in SYSTEMS.items():
        people = bc.datasets.simulated(9, settings["modalities"], seconds=10)
        *background, alice, bob = people.people
        auth = bc.Authenticator(**settings, far=0.05, window=10).fit(people.subset(background))
        store = bc.Store.create(folder / f"{name}.db", auth, key=KEY)
        for person, who in {"alice": alice, "bob": bob}.items():
            store.enroll(person, people.samples(who)[0])
        expected[name] = decisions(store.path)
    return expected


def write_generations(folder):
    """Alice has adapted and stays on model 0, as she lacks the sensor that model 1 adds."""
    background = bc.datasets.simulated(16, ["ecg", "keystroke"], seconds=10, seed=1)
    people = bc.datasets.simulated(2, ["ecg", "keystroke"], sessions=7, seconds=10)
    alice, bob = people.people
    auth = bc.Authenticator(["ecg"], far=0.05, window=10).fit(background)
    auth.save(folder / "ecg.model")
    store = bc.Store.create(folder / "generations.db", auth, key=KEY)
    store.enroll("alice", people.samples(alice)[:3])
    for sample in people.samples(alice)[3:]:
        store.verify("alice", sample)
    assert store.drift("alice")["learned"].any()
    store.refit(background, modalities=["ecg", "keystroke"])
    store.enroll("bob", people.samples(bob)[0])
    return later_life(folder)


def write_tries(folder):
    """All that format 3 adds: an accept to confirm, an open try, and causes in the log."""
    shutil.copy(FIXTURES / "format-2/keystroke.db", folder / "tries.db")
    store = bc.Store.open(folder / "tries.db", key=KEY)
    store.configure(attempt_seconds=1e12, replay_days=1e6, audit_days=1e6)
    return {person: store.verify(person, probe(), extend=True).attempt for person in store.people}


def pooled_scores(path):
    """Of three samples as one probe, and as the third piece of a try."""
    auth, sample = bc.Authenticator.load(path), probe()
    own, key = auth.model_.reference(auth.observe(sample))[0], FREE_TEXT.sources[0]
    typed = sample[key]
    paced = [bc.Keystrokes(typed.press * x, typed.release * x, typed.keys) for x in (1, 1.01, 1.02)]
    windows = auth.observe([sample | {key: one} for one in paced])
    return [scores(auth.decide([own], windows, piece=piece)) for piece in (None, 3)]


def write_combined(folder):
    """A model of two fitted parts, with pooling and the fingerprints of its backgrounds."""
    people = bc.datasets.simulated(12, ["eog", FREE_TEXT], sessions=3, seconds=10)
    eyes = bc.Authenticator(["eog"], far=0.05, window=10).fit(people)
    typing = bc.Authenticator([FREE_TEXT], far=0.05).fit(people)
    bc.combine(eyes, typing, far=0.05).save(folder / "combined.model")
    return pooled_scores(folder / "combined.model")


def write_locks(folder):
    first, later = vectors.newcomer()
    found = {}
    for name in vectors.SCHEMES:
        vectors.fitted(name).save(folder / f"{name}.model")
        helper, key = vectors.fitted(name).lock(first, secret=vectors.secret_of(name))
        (folder / f"{name}.helper").write_bytes(helper)
        found[name] = key.hex()
    return {"keys": found, "probe": later["vectors"].tolist()}


def main():
    shutil.rmtree(folder := FIXTURES / f"format-{FORMAT}", ignore_errors=True)
    folder.mkdir()
    writers = {"decisions": write_systems, "generations": write_generations, "locks": write_locks}
    for name, write in (writers | {"tries": write_tries, "combined": write_combined}).items():
        text = json.dumps(write(folder), indent=1, allow_nan=False)
        (folder / f"{name}.json").write_text(text + "\n")
    print({file.name: file.stat().st_size for file in folder.iterdir()})


if __name__ == "__main__":
    main()
