import numpy as np
import pytest

import biochord as bc
from biochord.component import clone
from biochord.errors import UnusableError
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.extractors import PAIR_MIRROR, band_profile, pair_profile
from biochord.modalities.eeg.gate import screen
from biochord.modalities.eeg.matcher import PairCosine, ProfileCosine, as_values

rng = np.random.default_rng


def twins(person=0, session=0):
    return EEG().simulate(rng(person), rng([person, session, 1]), 10).pick(["O1", "O2"])


def profile(signal):
    return pair_profile(screen(signal, prewhiten=True))


TWINS = twins()
TIME = np.arange(TWINS.data.shape[1]) / TWINS.rate


def plus(wave):
    return TWINS.replace(data=TWINS.data + wave)


def test_a_gain_moves_the_powers_by_its_logarithm_and_not_the_correlation():
    moved = profile(TWINS.replace(data=3 * TWINS.data)) - profile(TWINS)
    assert moved == pytest.approx(np.tile([np.log(9), np.log(9), 0], (15, 1)), abs=1e-3)


def test_swapping_the_electrodes_gives_the_mirror_image():
    order, signs = PAIR_MIRROR
    swapped = profile(TWINS.replace(data=TWINS.data[::-1]))
    assert swapped == pytest.approx(profile(TWINS)[:, order] * signs, abs=1e-4)


def test_the_reference_is_in_the_sum_alone():
    moved = profile(plus(3 * twins(1).data[0])) - profile(TWINS)
    assert moved[:, 0].mean() > 0.5
    assert np.abs(moved[:, 1]).max() < 1e-3


@pytest.mark.parametrize(
    ("wave", "most"),
    [(3000 * TIME, 0.05), (30 * np.sin(2 * np.pi * 33 * TIME), 0.5)],
    ids=["drift", "a tone"],
)
def test_drift_and_tones_are_taken_out(wave, most):
    assert np.abs(profile(plus(wave)) - profile(TWINS))[:, :2].max() < most


def test_eeg_under_overwhelming_hum_is_kept():
    drowned = plus(5000 * np.sin(2 * np.pi * 50 * TIME))
    assert screen(drowned).good.all()
    with pytest.raises(UnusableError, match="only hum"):
        screen(drowned, under_hum=False)


def test_a_pair_needs_both_channels():
    with pytest.raises(UnusableError, match=r"both channels \(flat or missing: O2\)"):
        EEG().configure([TWINS]).extract(TWINS.replace(data=TWINS.data * [[1], [0]]))


def test_what_changes_between_sessions_is_damped_more_than_what_changes_within():
    # Both features vary by 1 within a person: the first by session, the second by window.
    corners = [(0, [1, 1]), (0, [1, -1]), (1, [-1, 1]), (1, [-1, -1])] * 3
    samples = [as_values(np.array(row, float), np.ones(2, bool)) for _, row in corners]
    people, sessions = list("aaaabbbbcccc"), [str(session) for session, _ in corners]
    ((first, second),) = PairCosine().fit(samples, people, sessions).embed(samples[:1])
    assert second / first == pytest.approx(2.5**0.5)


def test_an_earlier_model_keeps_its_features_when_refitted():
    earlier = EEG().configure([TWINS])
    del earlier.revision_
    again = clone(earlier).configure([TWINS])
    again.follow(earlier)
    window = screen(TWINS)
    expected = band_profile(window.spectra, window.good)[0]
    assert again.extract(TWINS).values["profile"].ravel() == pytest.approx(expected.ravel())
    assert isinstance(again.default_matcher().matcher, ProfileCosine)


def test_a_saved_pair_system_decides_as_before(tmp_path):
    people = bc.Cohort.from_samples((p, s, {"eeg": twins(p, s)}) for p in range(12) for s in (0, 1))
    auth = bc.Authenticator(["eeg"], far=0.1).fit(people)
    auth.save(tmp_path / "pair.model")
    auth.enroll("ann", {"eeg": twins(20)})
    loaded = bc.Authenticator.load(tmp_path / "pair.model")
    loaded.enroll("ann", {"eeg": twins(20)})
    own, other = ({"eeg": twins(person, 1)} for person in (20, 21))
    assert loaded.verify("ann", own).score == pytest.approx(auth.verify("ann", own).score)
    assert loaded.verify("ann", own).score > loaded.verify("ann", other).score
