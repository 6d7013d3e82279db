import numpy as np
import pytest

import biochord as bc
from biochord.errors import UnusableError
from biochord.features.filters import bandpass
from biochord.modalities.eeg.gate import screen, usual_level
from biochord.modalities.eeg.simulation import simulate_eeg

rng = np.random.default_rng
REST = simulate_eeg(rng(0), rng(1), 10)
TIME = np.arange(REST.data.shape[1]) / REST.rate
WHITE = 20 * rng(2).normal(size=REST.data.shape)


def hum(hertz):
    return 100 * np.sin(2 * np.pi * hertz * TIME + np.arange(8)[:, None])


def with_rows(rows, values):
    data = REST.data.copy()
    data[rows] = np.broadcast_to(values, data.shape)[rows]
    return REST.replace(data=data)


FAULTS = {
    "flat": 3.0,
    "lost": np.nan,
    "infinite": np.inf,
    "huge": 1e200 * REST.data,
    "railed": np.clip(50 * REST.data, -200, 200),
    "white": WHITE,
    "filtered white": bandpass(WHITE, REST.rate, (0.5, 50)),
    "50 Hz": hum(50),
    "drifting mains": hum(59.8),
    "noisy mains": hum(50) + WHITE / 10,
    "a tone": hum(10.3),
    "a ramp": 40 * TIME,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_junk_on_every_channel_is_unusable(fault):
    with pytest.raises(UnusableError, match="check the electrodes"):
        screen(with_rows(slice(None), FAULTS[fault]))


@pytest.mark.parametrize("fault", FAULTS)
def test_junk_on_one_channel_leaves_out_that_one(fault):
    window = screen(with_rows([2], FAULTS[fault]))
    assert window.good.any(axis=0).tolist() == [row != 2 for row in range(8)]
    assert window.quality < screen(REST).quality


@pytest.mark.parametrize("channels", [1, 4, 32])
@pytest.mark.parametrize("seconds", [0.5, 2, 30])
def test_white_noise_is_unusable_at_any_size(channels, seconds):
    for seed in range(3):
        with pytest.raises(UnusableError, match="only noise"):
            screen(bc.Signal(rng(seed).normal(size=(channels, round(100 * seconds))), 100))


def test_white_noise_that_the_channels_share_is_unusable():
    with pytest.raises(UnusableError, match="only noise"):
        screen(REST.replace(data=WHITE + 2 * WHITE[0]))


@pytest.mark.parametrize(("channels", "noise"), [(2, 0), (8, 0), (8, 0.002)])
def test_identical_channels_are_unusable(channels, noise):
    gains = np.arange(1, channels + 1)[:, None]
    data = gains * REST.data[6] + gains + noise * WHITE[:channels]
    with pytest.raises(UnusableError, match="a copy"):
        screen(bc.Signal(data, REST.rate))


def test_a_loose_electrode_on_a_cap_is_left_out_whatever_its_spectrum():
    assert not screen(with_rows([3], WHITE.cumsum(axis=1) / 5)).good[:, 3].any()


def test_bad_channels_are_named_when_too_many():
    with pytest.raises(UnusableError, match="flat or missing: Fp1, Fp2, C3, C4, P7\\)"):
        screen(with_rows(slice(5), 0))


@pytest.mark.parametrize("value", [np.nan, 0, 1e4 * WHITE[:, 384:512]])
def test_a_bad_second_costs_only_the_segments_that_hold_it(value):
    data = REST.data.copy()
    data[:, 384:512] = value
    good = screen(REST.replace(data=data)).good
    assert np.flatnonzero(~good.all(axis=1)).tolist() == [5, 6, 7]


def test_lost_single_samples_are_bridged():
    data = REST.data.copy()
    data[:, 7::50] = np.nan
    assert screen(REST.replace(data=data)).good.all()


def test_mostly_gaps_is_unusable():
    with pytest.raises(UnusableError, match="Too little"):
        screen(REST.replace(data=np.where(TIME < 3, REST.data, np.nan)))


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_a_wrong_unit_is_unusable(factor):
    with pytest.raises(UnusableError, match="the unit"):
        screen(REST.replace(data=factor * REST.data), usual_level(screen(REST)))


def test_too_short_or_too_slow_says_what_is_needed():
    with pytest.raises(UnusableError, match=r"at least 0\.5 s"):
        screen(REST.crop(stop=0.4))
    with pytest.raises(UnusableError, match="90 or more"):
        screen(REST.resample(64))


@pytest.mark.parametrize(
    "name", ["openbci-gui-v4.txt", "openbci-gui-v5.txt", "emotiv-epoc-x.csv", "biosemi.bdf"]
)
def test_real_devices_pass(data, name):
    assert screen(bc.read(data / "device-exports" / name)["eeg"]).quality > 0.4
