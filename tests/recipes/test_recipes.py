from itertools import permutations

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.base import clone

import biochord as bc
from biochord import state
from biochord.benchmarks.peers import PEERS
from biochord.errors import InputError
from biochord.modalities.hooks import make_matcher

USERS = 6
EEG_ALONE = [name for name in bc.recipes.names() if not name.startswith(("ecg-", "eeg-"))]
# These read only the response to a stimulus, so the test has to add one.
EVOKED = ("erp-lda", "hdca", "steady-state-lda")


def with_stimulus(eeg, person, respond):
    """Markers every second, and if asked a person's own ERP and steady-state response."""
    rng, time = np.random.default_rng(person), np.arange(eeg.data.shape[1]) / eeg.rate
    erp = np.sin(2 * np.pi * (rng.uniform(2, 6) * (time % 1))) * (time % 1 < 0.7)
    steady = np.sin(2 * np.pi * (36 + person) * time)
    response = 40 * rng.normal(size=(len(eeg.data), 2)) @ [erp, steady / 4]
    return eeg.replace(data=eeg.data + respond * response, events=[(at, "G") for at in range(8)])


def recordings(person, respond):
    """Four windows of one sitting: these test the composition, not its accuracy."""
    rng = np.random.default_rng(person)
    sources = lfilter([5], [1, -0.9], rng.normal(size=(4, 2048)))
    mixings = rng.normal(size=(2, 4, 4)) * rng.lognormal(sigma=0.7, size=4)
    data = mixings[0] @ sources + mixings[1] @ np.roll(sources, 1, axis=1)
    eeg = bc.Signal(data, 128, "uV", ["C3", "C4", "O1", "O2"])
    return [with_stimulus(piece, person, respond) for piece in eeg.windows(4)]


def check_recognises_after_storage(modality, respond=False):
    people = [recordings(person, respond) for person in range(USERS + 10)]
    modality = state.loads(state.dumps(clone(modality).configure(people[0])))
    features = [[modality.observe(w).values for w in own] for own in people]
    users, rest = features[:USERS], features[USERS:]
    owners = [str(person) for person, own in enumerate(rest) for _ in own]
    matcher = make_matcher(modality).fit([values for own in rest for values in own], owners)
    templates = [matcher.enroll(own[:3]) for own in users]
    matcher, templates = state.loads(state.dumps((matcher, templates)))
    scores = np.nan_to_num(matcher.compare(templates, [own[3] for own in users]), nan=-1e9)
    # The true pairing of probes and people must beat 99% of all, as chance does 1 time in 100.
    totals = [np.trace(scores[:, order]) for order in permutations(range(USERS))]
    assert np.mean(np.less(totals, np.trace(scores))) > 0.99


@pytest.mark.parametrize("name", EEG_ALONE)
def test_each_eeg_recipe_recognises_people(name):
    (modality,) = bc.recipes.get(name, far=0.01).modalities
    if name == "familiarity":  # Single instants of these people overlap too much for its rule.
        modality.matcher.set_params(most_confused=1)
    if isinstance(modality.matcher, bc.matching.Encoded):
        modality.matcher.encoder.set_params(width=8, steps=40)
    check_recognises_after_storage(modality, respond=name in EVOKED)


@pytest.mark.parametrize("name", PEERS["eeg"])
def test_each_peer_method_recognises_people(name):
    check_recognises_after_storage(PEERS["eeg"][name])


@pytest.mark.parametrize(
    "sources", [("eeg", "gait"), ("eeg",), ("eeg", "keystroke"), ("eeg", "voice")], ids="+".join
)
def test_each_multimodal_recipe_reads_its_sensors(sources):
    name = {"gait": "eeg-gait", "eeg": "eeg-eog", "keystroke": "eeg-keystroke-forest"}
    system = bc.recipes.get(name.get(sources[-1], "eeg-voice-hmm"), far=0.01, window=10)
    sample = bc.datasets.simulated(1, list(sources), seconds=10).entries[0].load()
    windows = state.loads(state.dumps(system.plan()[0].configure([sample]))).observe(sample)
    assert all(isinstance(seen, bc.modalities.Features) for (seen,) in windows.values())


def test_a_recipe_keeps_its_own_window_unless_given_one():
    assert bc.recipes.get("PLV-gamma", far=0.05).get_params()["window"] == 12
    system = bc.recipes.get("familiarity", far=0.05, window=6, markers=["G"], until=["C"])
    assert (system.far, system.window, system.modalities[0].features.until) == (0.05, 6, ["C"])
    with pytest.raises(InputError, match="choose from plv-gamma"):
        bc.recipes.get("plv", far=0.01)
