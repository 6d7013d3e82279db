import neurokit2 as nk
import numpy as np
import pytest

import biochord as bc
from biochord.modalities.ecg.beats import r_peaks
from biochord.modalities.ecg.traces import RATE, filter_stretches

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NeuroKit's, if it finds none.


def count_agreed(lead):
    expected = nk.ecg_findpeaks(lead, sampling_rate=RATE)["ECG_R_Peaks"]
    assert r_peaks(lead).tolist() == list(expected)
    return len(expected)


@pytest.mark.parametrize("name", ["ecg-id", "heartprint", "eegmat"])
def test_the_peaks_of_real_recordings_are_neurokits_either_way_up(data, name):
    entries = bc.Cohort.from_manifest(data / name / "manifest.csv").entries
    signals = [entry.load()["ecg"] for entry in entries[:: len(entries) // 12]]
    leads = [trace.cleaned[0].astype(float) for s in signals for trace in filter_stretches(s)]
    assert sum(count_agreed(lead) + count_agreed(-lead) for lead in leads) > 300


def test_flat_tops_rival_maxima_and_cut_off_complexes_are_handled_as_by_neurokit(heart):
    rng, lead = np.random.default_rng(0), heart().data[0]
    for start in range(0, 300, 10):
        noisy = (lead + rng.normal(0, 0.04, len(lead)))[start : -start - 1]
        assert count_agreed(noisy) > 10
        assert count_agreed(noisy.clip(max=0.6 * lead.max())) > 10


def test_a_flat_lead_has_no_peaks():
    assert count_agreed(np.zeros(1000)) == 0
