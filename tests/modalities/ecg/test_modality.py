import numpy as np
import pytest
import pywt

import biochord as bc
from biochord import state
from biochord.errors import InputError
from biochord.evaluation import raw_scores
from biochord.modalities.ecg import ECG
from biochord.modalities.hooks import make_matcher
from biochord.testing import check_modality


@pytest.fixture(scope="module")
def auth(heart):
    system = bc.Authenticator(["ecg"], far=0.01).fit(bc.datasets.simulated(24, ["ecg"], seconds=10))
    system.enroll("ann", {"ecg": heart().crop(0, 10)})
    return system


@pytest.fixture(scope="module")
def probe(heart):
    return heart().crop(10, 20)


def eer(scores, label="ecg"):
    genuine = scores["claimed"] == scores["actual"]
    return bc.metrics.eer(scores[label][genuine], scores[label][~genuine])


def two_leads(heart, person, session):
    first = heart(person, session, 10).data[0]
    return bc.Signal([first, 0.8 * first + 0.4 * np.roll(first, 2)], 250, "mV", ["I", "II"])


@pytest.mark.parametrize("features", ["registered", ["cardiocycle", "wavelet", "fiducial"]])
def test_it_keeps_the_contract(features):
    check_modality(ECG(features))


def test_simulated_people_change_between_sessions():
    assert 0.02 < eer(raw_scores(["ecg"], bc.datasets.simulated(36, ["ecg"]))) < 0.12


@pytest.mark.parametrize(
    ("factor", "unit"),
    [(1000, "uV"), (0.001, "V"), (1000, None), (0.001, "a.u."), (1000, "mV"), (-1, "mV")],
)
def test_unit_and_direction_do_not_change_the_score(auth, probe, factor, unit):
    changed = probe.replace(data=factor * probe.data, unit=unit, channels=["other name"])
    expected = auth.verify("ann", {"ecg": probe}).score
    assert auth.verify("ann", {"ecg": changed}).score == pytest.approx(expected, abs=0.01)


def test_raw_converter_counts_verify(auth, probe):
    counts = probe.replace(data=np.round(200 * probe.data + 2**23), unit=None)
    assert auth.verify("ann", {"ecg": counts}).accepted


@pytest.mark.parametrize("rate", [100, 128, 512.414, 1000])
def test_a_probe_at_another_rate_verifies(auth, probe, heart, rate):
    assert auth.verify("ann", {"ecg": probe.resample(rate)}).accepted
    assert auth.verify("ann", {"ecg": heart(1, seconds=10).resample(rate)}).outcome == "reject"


def test_a_probe_with_a_gap_verifies(auth, probe):
    data = probe.data.copy()
    data[0, 1000:1500] = np.nan
    assert auth.verify("ann", {"ecg": probe.replace(data=data)}).accepted


def test_registration_moves_t_to_one_place(drawn):
    peaks = 0.5 + 0.9 * np.arange(11)
    early, late = (
        ECG(["registered", "cardiocycle"]).extract(drawn(peaks, 10, t_lag=lag)).values
        for lag in (0.22, 0.29)
    )

    def summit(values, name):
        return 80 + values[name].mean(axis=0)[80:150].argmax()

    assert summit(late, "cardiocycle") - summit(early, "cardiocycle") == pytest.approx(17.5, abs=1)
    assert summit(late, "cycle") == pytest.approx(summit(early, "cycle"), abs=1)


@pytest.mark.parametrize("wavelet", ["haar", "db4", "sym5", "bior2.2"])
def test_wavelet_features_are_pywavelets_coefficients(probe, wavelet):
    values = ECG(["cardiocycle", "wavelet"], wavelet=wavelet).extract(probe).values
    levels = pywt.wavedec(values["cardiocycle"], wavelet, "periodization", level=4)
    np.testing.assert_allclose(values["wavelet"], np.hstack(levels[:-1]), atol=1e-5)


def test_bad_settings_name_the_choices(probe):
    with pytest.raises(InputError, match="cardiocycle, wavelet, fiducial"):
        ECG("spectrum").configure([probe])
    with pytest.raises(InputError, match="haar"):
        ECG("wavelet", wavelet="morl").observe(probe)
    with pytest.raises(InputError, match="at most 16"):
        ECG().observe(bc.Signal(np.tile(probe.data, (17, 1)), 250))


def test_several_leads(heart):
    recordings = [two_leads(heart, person, day) for person in range(10) for day in (0, 1)]
    ecg = state.loads(state.dumps(ECG().configure(recordings)))
    values = [ecg.extract(recording).values for recording in recordings]
    matcher = make_matcher(ecg).fit(values[4:], [str(i // 2) for i in range(16)])
    signal = recordings[1]
    alike = [signal.pick(["ii", "i"]), signal.replace(data=-signal.data)]
    probes = [values[3], values[1], *(ecg.extract(other).values for other in alike)]
    stranger, own, *same = matcher.compare([matcher.enroll(values[:1])], probes).ravel()
    assert own > stranger
    assert same == pytest.approx([own, own], abs=1e-3)

    assert "Missing channel II" in ecg.observe(signal.pick(["I"]))
    assert "Swap" in ecg.observe(signal.replace(data=signal.data * [[-1], [1]]))
    noise = np.random.default_rng(0).normal(size=2500)
    assert "lead II" in ecg.observe(signal.replace(data=[signal.data[0], noise]))
    assert "cycle" in ECG(channels=["II"]).extract(signal).values


def test_accuracy_on_ecg_id(data):
    assert eer(raw_scores(["ecg"], bc.Cohort.from_manifest(data / "ecg-id/manifest.csv"))) < 0.015


@bc.storable
def amplitudes(signal):
    assert (signal.rate, signal.unit) == (250, "mV")
    return np.quantile(signal.data, [0.01, 0.8, 0.9, 0.99]) - np.median(signal.data)


def test_a_function_gives_the_features_behind_the_gate(probe):
    ecg = state.loads(state.dumps(ECG(features=amplitudes).configure([probe])))
    other = probe.to_unit("uV").resample(500)
    assert ecg.observe(other).values[0] == pytest.approx(amplitudes(probe), abs=0.01)
    noise = probe.replace(data=np.random.default_rng(0).normal(size=probe.data.shape))
    assert isinstance(ecg.observe(noise), str)
    assert 0 < eer(raw_scores([ecg], bc.datasets.simulated(12, ["ecg"], seconds=6))) < 0.4
