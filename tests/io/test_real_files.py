import edfio
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import biochord as bc
from biochord.io import read_all


@pytest.mark.parametrize(
    ("name", "options", "modality", "rate", "unit", "count", "first"),
    [
        ("apple-watch-ecg.csv", {}, "ecg", 513.625, "uV", 1, ("I", 27.648)),
        ("biosemi.bdf", {}, "eeg", 500, "uV", 3, ("C3", 9081.949)),
        ("brainvision/test.vhdr", {}, "eeg", 1000, "uV", 26, ("Fp1", -23.5)),
        ("emotiv-epoc-x.csv", {}, "eeg", 128, "uV", 14, ("AF3", 4294.872)),
        ("minimal.xdf", {"unit": "uV"}, "eeg", 10, "uV", 3, ("ch1", 192)),
        ("openbci-gui-v4.txt", {}, "eeg", 250, "uV", 8, ("ch1", 61379.36)),
        ("opensignals-ecg.txt", {}, "ecg", 1000, "a.u.", 1, ("A2", 496)),
        ("phyphox-comma.csv", {}, "gait", 19.336, "m/s^2", 3, ("acc_x", -0.047)),
        ("phyphox-semicolon.csv", {}, "gait", 406.05, "m/s^2", 3, ("acc_x", 0.580)),
        ("phyphox-walk-no-gravity.csv", {}, "gait", 100.68, "m/s^2", 3, ("acc_x", 0.653)),
        (
            "sensor-logger.csv",
            {"modality": "gait", "unit": "g"},
            "gait",
            99.75,
            "g",
            3,
            ("acc_x", 0.085),
        ),
    ],
)
def test_device_exports(data, refused, name, options, modality, rate, unit, count, first):
    path = data / "device-exports" / name
    ((found, signal),) = bc.read(path, **options).items()
    assert (found, signal.unit, len(signal.channels)) == (modality, unit, count)
    assert signal.rate == pytest.approx(rate, rel=1e-4)
    assert (signal.channels[0], signal.data[0, 0]) == (first[0], pytest.approx(first[1], abs=1e-3))
    assert np.isfinite(signal.data).all()
    for option in options:
        refused(path, f"{option}=")


def test_openbci_layouts_agree(data):
    first, *others = (
        bc.read(data / f"device-exports/openbci-gui-v{version}.txt")["eeg"].data[:, :3000]
        for version in (4, 5, 6)
    )
    assert first.shape == (8, 3000)
    assert_array_equal(others, [first, first])


def test_key_logs(data):
    typed = bc.read(data / "device-exports/browser-keys.json")["keystroke"]
    assert typed.keys[:3] == ["ShiftRight", "KeyT", "KeyH"]
    assert_allclose((typed.release - typed.press)[:2], [0.1642, 0.1181])
    assert len(read_all(next((data / "aalto-typing").rglob("*_keystrokes.txt")))) == 15


def test_edf_agrees_with_mne_on_the_whole_file(data):
    path = data / "eegmmidb/S001/S001R01.edf"
    eeg, raw = bc.read(path)["eeg"], mne.io.read_raw_edf(path, verbose="error")
    assert_allclose(eeg.data, raw.get_data() * 1e6, atol=1e-6)
    assert eeg.events == [(0, "T0")]
    assert eeg.channels[:4] == ["FC5", "FC3", "FC1", "FCz"]


def test_one_ecg_in_three_formats_matches_its_person(data, tmp_path):
    def record(person, number):
        return bc.read(data / f"ecg-id/Person_{person:02}/rec_{number}", channels=["ECG I"])

    rows = [
        f"{p},{n},{data}/ecg-id/Person_{p:02}/rec_{n},ECG I" for p in range(10, 34) for n in (1, 2)
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["person,session,path,channels", *rows]))
    auth = bc.Authenticator(["ecg"], far=0.01).fit(
        bc.Cohort.from_manifest(tmp_path / "manifest.csv")
    )
    auth.enroll("owner", record(2, 1))
    auth.enroll("other", record(3, 1))

    ecg = record(2, 2)["ecg"]
    microvolts = edfio.EdfSignal(ecg.data[0] * 1000, 500, label="ECG", physical_dimension="uV")
    edfio.Edf([microvolts]).write(tmp_path / "a.edf")
    np.savetxt(tmp_path / "a.csv", ecg.resample(250).data[0])
    for probe in (
        {"ecg": ecg},
        bc.read(tmp_path / "a.edf"),
        bc.read(tmp_path / "a.csv", "ecg", rate=250, unit="mV"),
    ):
        assert auth.verify("owner", probe).outcome == "accept"
        assert auth.verify("other", probe).outcome == "reject"
