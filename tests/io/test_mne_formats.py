import struct

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from biochord.errors import InputError
from biochord.io import as_sample, companions, read, read_all
from biochord.signals import Keystrokes

NAMES = ["Fp1", "Cz", "ECG", "EOGh"]


@pytest.fixture
def raw(noise):
    made = mne.io.RawArray(noise * 1e-6, mne.create_info(NAMES, 256, "eeg"), 512, verbose=False)
    return made.set_annotations(mne.Annotations([3], [0], ["go"]))


@pytest.fixture
def epochs(raw):
    return mne.make_fixed_length_epochs(raw, 2, preload=True, verbose=False)


def check(sample, noise):
    assert {name: s.channels for name, s in sample.items()} == {
        "eeg": ["Fp1", "Cz"],
        "ecg": ["ECG"],
        "eog": ["EOGh"],
    }
    assert (sample["eeg"].rate, sample["eeg"].unit) == (256, "uV")
    assert_allclose(sample["eeg"].data, noise[:2], atol=1e-3)


def test_raw_is_one_sample(raw, noise):
    (sample,) = as_sample(raw)
    check(sample, noise)
    assert sample["eeg"].events == [(3, "go")]


def test_epochs_are_a_sample_each(epochs, noise):
    samples = as_sample(epochs)
    assert len(samples) == 5
    check(samples[1], noise[:, 512:1024])


def test_a_mapping_picks_or_names_the_modality(raw, epochs):
    typed = Keystrokes([0], [0.1])
    (sample,) = as_sample({"ecg": raw, "keystroke": typed})
    assert (sample["ecg"].channels, sample["keystroke"]) == (["ECG"], typed)
    assert as_sample({"eog": raw.copy().pick("Fp1")})[0]["eog"].channels == ["Fp1"]
    assert len(as_sample({"eeg": epochs, "ecg": epochs})) == 5
    for wrong in ({"eeg": epochs, "keystroke": typed}, "file.edf", np.zeros(9)):
        with pytest.raises(InputError):
            as_sample(wrong)


def test_bad_channels_are_gaps(raw):
    raw.info["bads"] = ["Cz"]
    assert np.isnan(as_sample(raw)[0]["eeg"].data).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("name", ["a_raw.fif", "a_raw.fif.gz"])
def test_fif(raw, noise, tmp_path, name):
    raw.save(tmp_path / name, verbose=False)
    check(read(tmp_path / name), noise)
    assert read(tmp_path / name, start=1)["eeg"].events == [(2, "go")]


def test_fif_epochs_and_damage(epochs, tmp_path, write, refused):
    epochs.save(path := tmp_path / "a-epo.fif", verbose=False)
    assert len(read_all(path)) == 5
    refused(path, "holds 5")
    refused(write("cut.fif", path.read_bytes()[:-5000]), "truncated")
    link = struct.pack(">iIIii", 115, 3, 4, 0, 2)
    refused(write("split.fif", path.read_bytes()[:36] + link), "another file")


@pytest.fixture
def brainvision(write, noise):
    def save(data="a.eeg", markers="a.vmrk"):
        write("a.eeg", noise.T.astype("<f4").tobytes())
        write(
            "a.vmrk",
            "Brain Vision Data Exchange Marker File, Version 1.0\n"
            "[Marker Infos]\nMk1=Stimulus,S  1,257,1,0\n",
        )
        return write(
            "a.vhdr",
            "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nCodepage=UTF-8\n"
            f"DataFile={data}\nMarkerFile={markers}\nDataFormat=BINARY\n"
            "DataOrientation=MULTIPLEXED\nNumberOfChannels=4\nSamplingInterval=3906.25\n"
            "[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
            + "".join(f"Ch{n}={name},,1,µV\n" for n, name in enumerate(NAMES, 1)),
        )

    return save


def test_brainvision(brainvision, noise, write, refused):
    check(sample := read(header := brainvision()), noise)
    assert sample["eeg"].events == [(1, "Stimulus/S  1")]
    assert [file.name for file in companions(header)] == ["a.vhdr", "a.eeg", "a.vmrk"]
    write("a.eeg", bytes(1001))
    refused(header, "a.eeg is truncated")
    refused(brainvision(data="../a.eeg"), "not in its own folder")
    refused(brainvision(markers="/a.vmrk"), "not in its own folder")


def test_eeglab(tmp_path, noise, write, refused):
    def save(data):
        places = np.array([(name,) for name in NAMES], dtype=[("labels", object)])
        fields = {"nbchan": 4, "pnts": 2560, "trials": 1, "srate": 256.0, "xmin": 0, "xmax": 10}
        savemat(tmp_path / "a.set", fields | {"data": data, "chanlocs": places, "event": []})
        return tmp_path / "a.set"

    check(read(save(noise)), noise)
    write("a.fdt", noise.T.astype("<f4").tobytes())
    check(read(save("a.fdt")), noise)
    assert [file.name for file in companions(save("renamed.fdt"))] == ["a.set", "a.fdt"]
    refused(save("../a.fdt"), "not in its own folder")
    write("a.fdt", bytes(1000))
    refused(save("a.fdt"), "a.fdt is truncated")


def test_gdf(write, noise, refused):
    def content(unit):
        fixed = b"GDF 1.25" + b"X X".ljust(160) + b"2020010100000000" + struct.pack("<q", 1280)
        fields = [
            b"".join(name.encode().ljust(16) for name in NAMES),
            b" " * 320 + unit.ljust(8) * 4,
            struct.pack("<8d8q", *[-1] * 4, *[1] * 4, *[-1] * 4, *[1] * 4),
            b" " * 320 + struct.pack("<8i", *[2560] * 4, *[17] * 4) + bytes(128),
        ]
        counts = struct.pack("<qIII", 1, 10, 1, 4)
        return fixed + bytes(44) + counts + b"".join(fields) + noise.tobytes() + b"\1" + bytes(7)

    check(read(write("a.gdf", content(b"uV"))), noise)
    refused(blank := write("blank.gdf", content(b"")), "unit=")
    check(read(blank, unit="uV"), noise)
    refused(write("cut.gdf", content(b"uV")[:-100]), "truncated")
