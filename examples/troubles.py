"""Measures docs/troubles.md: python examples/troubles.py DATA_FOLDER [NAME ...]

Names are those of `COHORTS`, for its declared troubles and for others that no modality declares,
or a modality, for models that were fitted on one of its cohorts and are used on another.
"""

import contextlib
import sys
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

import biochord as bc
from biochord.modalities import Trouble
from biochord.modalities import troubles as change

# Name: manifest, modality, window.
COHORTS = {
    "eegmat": ("eegmat", "eeg", 10),
    "muse": ("muse", "eeg", 10),
    "ecg-id": ("ecg-id", "ecg", None),
    "librispeech": ("librispeech", "voice", None),
    "motionsense": ("motionsense", "gait", 10),
    "cmu-keystroke": (None, "keystroke", None),
}
# Modality: window, cohorts.
SENSORS = {
    "ecg": (10, ["ecg-id", "heartprint", "eegmat"]),
    "eeg": (10, ["eegmat", "eegmmidb"]),
    "gait": (10, ["motionsense", "wisdm"]),
    "keystroke": (None, ["neuroqwerty/manifest-two-days.csv", "aalto-more"]),
    "voice": (None, ["librispeech", "speechocean", "speech-commands"]),
}
COMMON_EEG = "fp1 fp2 f3 f4 f7 f8 c3 c4 p3 p4 o1 o2 fz cz pz"


def on_data(function):
    return lambda signal, rng: signal.replace(data=function(signal.data, rng))


def on_times(function):
    return lambda typed, rng: bc.Keystrokes(*function(typed.press, typed.release), typed.keys)


def resonance(hertz, width):
    return change.filtered(lambda f: 1 + 2 * np.exp(-(((f - hertz) / width) ** 2)))


def waves(data):
    return data - np.nanmean(data, axis=1, keepdims=True)


def rectified(data, rng):
    return np.maximum(waves(data), 0.4 * waves(data))


def late(rows, samples):
    return on_data(lambda d, rng: np.vstack([d[:rows], np.roll(d[rows:], samples, axis=1)]))


def quantised(data, rng):
    step = 0.6 * np.nanstd(waves(data))
    return np.round(data / step) * step


def modulated(signal, rng):
    swing = 1 + 0.5 * np.sin(2 * np.pi * signal.rate / 37 * change.times(signal))
    return signal.replace(data=signal.data + (swing - 1) * waves(signal.data))


def dropouts(data, rng):
    """Four samples in every forty repeat the last good one, as when packets are lost."""
    places = np.arange(data.shape[1])
    return data[:, places - np.where(places % 40 < 5, places % 40, 0)]


# Whole families from which `fit` draws nothing.
HELD_OUT = {"quantised": on_data(quantised), "modulated": modulated, "dropouts": on_data(dropouts)}

# No modality declares these.
UNSEEN = {
    "eeg": {
        "a resonance at 22 Hz": resonance(22, 2),
        "left and right mirrored": on_data(lambda d, rng: d[::-1]),
        "each channel less the next": on_data(lambda d, rng: d - np.roll(d, 1, axis=0)),
        "some channels 16 ms late": lambda s, rng: late(2, round(0.016 * s.rate))(s, rng),
        "one channel at triple gain": change.gain([3] + [1] * 63),
        "an amplifier that favours one sign": on_data(rectified),
    },
    "ecg": {
        "a resonance at 12 Hz": resonance(12, 3),
        "an amplifier that favours one sign": on_data(rectified),
        "a moving average of 40 ms": change.filtered(lambda f: np.sinc(0.04 * f)),
        "a band-pass of 3 to 20 Hz": change.together(change.high_pass(3), change.low_pass(20, 2)),
        "a delay that grows with frequency": change.filtered(lambda f: np.exp(-0.004j * f**2)),
    },
    "voice": {
        "a distorting amplifier": on_data(lambda d, rng: np.tanh(2 * d / d.std())),
        "every other sample dropped": on_data(lambda d, rng: d[:, ::2].repeat(2, axis=1)),
        "a pipe's comb filter": on_data(lambda d, rng: d + 0.9 * np.roll(d, 40, axis=1)),
        "a fan": change.together(
            change.hum(310, change.share(0.3)), change.noise(change.share(0.2), slope=2)
        ),
        "a band missing at 2 kHz": change.filtered(lambda f: np.abs(f - 2000) > 300),
    },
    "gait": {
        "a resonance at 6 Hz": resonance(6, 1),
        "half the gyroscope's gain": change.gain([1, 1, 1, 0.5, 0.5, 0.5]),
        "a moving average of 0.2 s": change.filtered(lambda f: np.sinc(0.2 * f)),
        "one gyroscope axis reversed": change.gain([1, 1, 1, -1, 1, 1]),
    },
    "keystroke": {
        "holds of at most 70 ms": on_times(lambda down, up: (down, np.fmin(up, down + 0.07))),
        "holds twice as long": on_times(lambda down, up: (down, 2 * up - down)),
        "every other key late": on_times(lambda *t: t + 0.05 * (np.arange(len(t[0])) % 2)),
    },
}


def cohort(data, manifest, most=90):
    if manifest is None:
        entries = bc.datasets.cmu_keystroke(data / "cmu-keystroke").entries
        # Ten practised entries from each of the first three days.
        return bc.Cohort(e for i, e in enumerate(entries) if i % 400 < 150 and 10 <= i % 50 < 20)
    people = bc.Cohort.from_manifest(data / manifest / ("manifest.csv" * ("/" not in manifest)))
    return people.subset(people.people[:most])


def on_common_channels(load):
    eeg = load()["eeg"]
    names = [name.lower().removeprefix("eeg ").strip(".") for name in eeg.channels]
    return {"eeg": eeg.replace(channels=names).pick(COMMON_EEG.split())}


def under_trouble(data, name):
    manifest, modality, window = COHORTS[name]
    people = cohort(data, manifest)
    sensor = bc.modalities.plugins.make_modality(modality)
    declared = sensor.configure([people.entries[0].load()[modality]]).troubles()
    others = UNSEEN[modality] | (HELD_OUT if sensor.continuous else {})
    unseen = [Trouble(f"(undeclared) {key}", one, "fault") for key, one in others.items()]
    auth = bc.Authenticator([modality], far=0.01, window=window, forgeries=False)
    return bc.stress(auth, people, [*declared, *unseen]).summary()


def on_other_sensors(data, modality):
    """With 12 people of the new sensor beside 12 of the old one, and with each of them alone."""
    window, manifests = SENSORS[modality]
    cohorts = {name.partition("/")[0]: cohort(data, name, 45) for name in manifests}
    if modality == "eeg":
        cohorts = {
            name: bc.Cohort(replace(e, load=partial(on_common_channels, e.load)) for e in own)
            for name, own in cohorts.items()
        }
    auth = partial(bc.Authenticator, [modality], far=0.01, window=window, forgeries=False)
    models = {name: auth().fit(people) for name, people in cohorts.items()}
    rows = {
        f"{old} to {new}": rates(models[old], cohorts[old], cohorts[new])
        for old, new in permutations(cohorts, 2)
    }
    return pd.DataFrame(rows, ["FAR %", "FRR %", "FAR alone %", "FRR alone %"]).T


def twelve(auth, people):
    """By person, the reference from the first session and up to three later probes."""
    found = {}
    for person in people.people:
        first, *later = people.sessions(person)
        if not later or len(found) == 12:
            continue
        with contextlib.suppress(bc.UnusableError):
            reference = auth.make_templates(auth.observe(people.samples(person, first)[:10]))
            probes = [auth.observe(sample) for sample in people.samples(person, later[0])[:3]]
            found[person] = reference, [w for p in probes for w in auth.front_end_.probes(p)][:3]
    return found


def rates(auth, old, new):
    people = twelve(auth, new)
    auth.templates.clear()
    auth.templates.update({f"old {name}": own for name, (own, _) in twelve(auth, old).items()})
    auth.templates.update({name: own for name, (own, _) in people.items()})
    trials = [
        [claimed == actual]
        + [auth.decide([own], probe, peers, claimed).accepted for peers in (auth.templates, None)]
        for claimed, (own, _) in people.items()
        for actual, (_, probes) in people.items()
        for probe in probes
    ]
    genuine, *accepted = np.array(trials).T
    return [round(100 * r.mean(), 1) for one in accepted for r in (one[~genuine], ~one[genuine])]


if __name__ == "__main__":
    folder = Path(sys.argv[1]).expanduser()
    for chosen in sys.argv[2:] or [*COHORTS, *SENSORS]:
        table = (on_other_sensors if chosen in SENSORS else under_trouble)(folder, chosen)
        print(f"{chosen}\n{table.to_string()}\n", flush=True)
