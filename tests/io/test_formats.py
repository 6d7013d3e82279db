import numpy as np
import pytest

from biochord.errors import InputError, PluginError, ReadError
from biochord.io import FORMATS, Format, limits, read, register_format
from biochord.registry import MODALITIES
from biochord.signals import Signal


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(FORMATS, "_registered", {})


def read_ring(source):
    values = np.loadtxt(source.path, skiprows=1).T
    return {"ecg": Signal(values, 10, "mV", ["left", "right"], events=[(1.5, "tap")])}


def test_a_plug_in_format_gets_the_options_for_free(write, refused):
    register_format("ring", Format(read_ring, recognises=lambda s: s.head.startswith("ring v1")))
    path = write("a.txt", "RING v1\n" + "1 2\n" * 30)
    ecg = read(path, channels=["right"], start=1)["ecg"]
    assert (ecg.data.tolist(), ecg.events) == ([[2] * 20], [(0.5, "tap")])
    refused(write("bad.txt", "RING v1\nx y\n"), "damaged")


def test_a_broken_plug_in_is_named_and_stops_no_other(write):
    FORMATS.register("broken", object())
    with pytest.warns(UserWarning, match="'broken'"):
        assert read(write("a.csv", "ecg (mV)\n1\n2\n"), rate=250)
    with pytest.raises(PluginError, match="built-in"):
        register_format("edf", Format(read_ring))


def test_a_plug_in_modality_reads_any_table(write, monkeypatch):
    path = write("a.csv", "red,infrared\n1.5,2\n3.5,4\n")
    with pytest.raises(InputError, match="Unknown modality 'pulse'"):
        read(path, "pulse", rate=64)
    monkeypatch.setitem(MODALITIES._registered, "pulse", object)
    pulse = read(path, "Pulse", rate=64)["pulse"]
    assert (pulse.channels, pulse.unit) == (["red", "infrared"], None)


@pytest.mark.parametrize("scheme", ["s3://", "https://", "simplecache::file://"])
def test_paths_are_local_only(scheme):
    with pytest.raises(ReadError, match="only local files"):
        read(f"{scheme}/record.unknown")


def test_missing_files_and_bad_options_are_named(tmp_path, write, refused):
    refused(tmp_path / "gone.edf", "no such file")
    refused(tmp_path, "not a file")
    path = write("a.csv", "ecg (mV)\n1\n2\n")
    for options in ({"rate": 0}, {"rate": "fast"}, {"start": -1}, {"start": 2, "stop": 1}):
        refused(path, "must be", **options)


def test_a_file_beyond_the_limit_is_refused_unread(write, refused):
    path = write("a.csv", "1.5\n" * 5000)
    with path.open("r+b") as file:
        file.truncate(limits.MAX_WHOLE_BYTES + 1)
    refused(path, "more than 1,000 MB, which is the limit")
