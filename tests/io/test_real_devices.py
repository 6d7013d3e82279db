"""The oddities of files that people's own devices wrote."""

import edfio
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from biochord.io import read
from tests.io.fuzzing import written


def rows(*columns, separator=","):
    return "".join(f"\n{separator.join(map(str, row))}" for row in zip(*columns, strict=True))


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_without_its_length_is_read_whole(write, rate, loud_first):
    parts = [np.random.default_rng(0).normal(0, 0.2, rate), 0.1 * np.sin(np.arange(7 * rate) / 9)]
    sound = np.hstack(parts if loud_first else [0 * parts[0], *parts[::-1]])
    whole = written(
        lambda f: soundfile.write(f, sound, rate, format="MP3", bitrate_mode="VARIABLE")
    )
    expected = read(write("whole.mp3", whole))["voice"].data[0]
    assert b"Xing" in whole[:60]
    frames = whole[whole.index(whole[:2], 100) :]
    path = write("bare.mp3", b"ID3\4\0\0\0\0\1\0" + b"\xff\xfb" * 64 + frames)
    bare = read(path)["voice"].data[0]
    # Only the header tells of the encoder's and the decoder's delay, 576 and 529 samples.
    assert_allclose(bare[1105:][: len(expected)], expected, atol=1e-5)
    assert_array_equal(read(path, start=1, stop=2)["voice"].data[0], bare[rate : 2 * rate])
    assert read(write("joined.mp3", whole * 2))["voice"].duration >= 2 * len(sound) / rate


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("a.csv", "x (deg/s),y (deg/s),z (deg/s)"),
        ("a.csv", "X [rad/s],Y [rad/s],Z [rad/s]"),
        ("a.csv", "x (µT),y (µT),z (µT)"),
        ("a.csv", "GyX,GyY,GyZ"),
        ("a.csv", "angular_velocity.x,angular_velocity.y,angular_velocity.z"),
        ("a.csv", "x_dps,y_dps,z_dps"),
        ("a.csv", "roll,pitch,yaw"),
        ("a.csv", "AngVel_X,AngVel_Y,AngVel_Z"),
        ("a.csv", "angvelx,angvely,angvelz"),
        ("a.csv", "ang_rate_x,ang_rate_y,ang_rate_z"),
        ("a.csv", "RollRate,PitchRate,YawRate"),
        ("a.csv", "imuMagFieldX,imuMagFieldY,imuMagFieldZ"),
        ("Gyroscope.csv", "z,y,x"),
    ],
)
def test_rotation_is_never_acceleration(write, refused, noise, name, header):
    path = write(name, header + rows(*noise[:3, :200]))
    refused(path, "needs acceleration", modality="gait", rate=50, unit="g")


@pytest.mark.parametrize("sensor", ["LowRange", "Level", "LeftAnkle", "Prototype"])
def test_a_word_that_only_contains_one_for_rotation_is_acceleration(write, noise, sensor):
    path = write("a.csv", f"{sensor}X,{sensor}Y,{sensor}Z" + rows(*noise[:3, :200]))
    assert_allclose(read(path, "gait", rate=50, unit="g")["gait"].data, noise[:3, :200])


def test_acceleration_is_found_beside_rotation(write, noise):
    header = "x (deg/s),y (deg/s),z (deg/s),x,y,z"
    path = write("acc_gyro.csv", header + rows(*noise[:3, :200], *noise[1:, :200]))
    assert_allclose(read(path, "gait", rate=50, unit="g")["gait"].data, noise[1:, :200])


@pytest.mark.parametrize("own", [["[A] EEG", "[B] EEG"], ["Left", "Right"], ["EEG 1", "EEG 2"]])
@pytest.mark.parametrize("other", ["[C] EMG", "EEG EMG1", "ChinEMG", "3: Resp", "left ECG"])
def test_a_channels_type_may_stand_anywhere_in_its_label(tmp_path, noise, own, other):
    signals = [
        edfio.EdfSignal(row, 256, label=label, physical_dimension="uV")
        for row, label in zip(noise, [*own, other], strict=False)
    ]
    edfio.Edf(signals).write(path := tmp_path / "a.edf")
    if (own[0], other) != ("Left", "left ECG"):
        assert read(path, "eeg")["eeg"].channels == own
    assert read(path, "eog", channels=[other])["eog"].channels == [other]


@pytest.mark.parametrize("count", [4, 8, 16])
@pytest.mark.parametrize("extra", ["", ", 0.0, 0.0, 1.0", ", 0.0, 0.0, 1.0, 14:02:{:06.3f}"])
def test_openbci_without_a_number_of_channels(write, noise, count, extra):
    data = noise.reshape(16, -1)[:count].round(2)
    lines = [
        f"{n % 256}, {str(r)[1:-1]}{extra.format(n / 250)}" for n, r in enumerate(data.T.tolist())
    ]
    path = write("a.txt", "\n".join(["%OpenBCI Raw EEG Data\n%\n%Sample Rate = 250.0 Hz", *lines]))
    eeg = read(path)["eeg"]
    assert eeg.rate == 250
    assert_array_equal(eeg.data, data)


def test_a_header_that_is_one_name_short(write, refused, noise):
    times, data, marks = np.arange(512) / 256, noise[:, :512].round(2), np.arange(512) == 256
    muse = "timestamps,TP9,AF7,AF8,TP10,Right AUX"
    eeg = read(write("a.csv", muse + rows(1.7e9 + times, *data, data[0], 2 * marks)))["eeg"]
    assert (eeg.rate, eeg.channels, eeg.events) == (256, ["TP9", "AF7", "AF8", "TP10"], [(1, "2")])
    assert_array_equal(eeg.data, data)
    refused(write("b.csv", muse + rows(times, *data, *data)), "fewer names")
    # R leaves out the name of its rows' numbers.
    ecg = read(write("c.csv", '"time (s)","ECG (mV)"' + rows(range(1, 513), times, data[0])))["ecg"]
    assert (ecg.rate, ecg.data.tolist()) == (256, data[:1].tolist())


def test_files_that_cannot_be_read_get_advice(write, refused):
    refused(write("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(99)), r"\.txt file that OpenSignals")
    refused(write("a.atc", b"ALIVE" + bytes(99)), "Kardia .* Export its leads to CSV")
    refused(write("._a.edf", b"\0\5\x16\7" + bytes(99)), "macOS")


@pytest.mark.parametrize("thousand", ['"{:,}"', "{:_}"])
@pytest.mark.parametrize("header", ["key,press,release", "label,ECG (uV),EEG (uV)"])
def test_thousands_are_not_taken_for_decimals(write, refused, header, thousand):
    press, release = (
        [thousand.format(n + d).replace("_", ".") for n in range(0, 4000, 200)] for d in (0, 90)
    )
    refused(write("a.csv", header + rows("abcde" * 4, press, release)), "thousands", rate=250)


def test_two_axes_of_acceleration_are_no_signature(write, refused, noise):
    text = "time (s),x (g),y (g)" + rows(np.arange(200) / 50, *noise[:2, :200])
    refused(write("a.csv", text), "along x, y and z")
