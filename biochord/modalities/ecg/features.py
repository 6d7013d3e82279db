"""Features of beats: registered, with P and T moved to fixed places, and fiducial."""

import warnings
from collections.abc import Mapping

import numpy as np

from biochord.arrays import Array, mean_of, median_rows, unit_length
from biochord.modalities.ecg.beats import CYCLE, T_SHARE, Beats, above_chord
from biochord.modalities.ecg.traces import RATE, sample_at

_QRS = np.arange(-16, 20)  # Samples from the anchor.
_QRS_EDGE = 14  # Samples on each side of the anchor that are never stretched.
# Where P and T are looked for, and where they are put, in samples from the anchor.
_P_FIRST, _P_LAST, _P_PLACE = -58, -17, -40
_T_FIRST, _T_LAST, _T_PLACE = 30, 110, 60
# Brings the P time, and the logarithms of the T time and the interval, to the waveform's scale.
_TIMING_SCALES = np.array([0.0075, 0.5, 0.2])
# Each wave's columns of the block "cycle", with its own timing.
_P_COLUMNS = np.flatnonzero([*(CYCLE < -_QRS_EDGE), True, False, False])
_T_COLUMNS = np.flatnonzero([*(CYCLE > _QRS_EDGE), False, True, True])

WAVES = ("P", "Q", "S", "T")
FIDUCIAL_NAMES = tuple(f"{wave} {kind}" for kind in ("amplitude", "time") for wave in WAVES)
"""The columns of the "fiducial" features."""

_AROUND = np.arange(-25, 32)  # Samples from the anchor in which the R peak is sought.
_WIDE = 13  # Samples between a complex's summit and its bulk, beyond which it is wide.
# For each wave, the seconds from R between which it can lie, and where it usually does.
_EARLIEST = np.array([-0.35, -0.125, 0.0, 0.1])
_LATEST = np.array([-0.05, 0.0, 0.18, 0.6])
_USUAL = np.array([-0.15, -0.03, 0.03, 0.25])
# A wave keeps its distance from R to within this. In atrial fibrillation, "P waves" do not.
_WANDER = np.array([0.025, 0.04, 0.04, 0.06])
# Seconds between the beats of a fast heart (120 a minute), and the share of them in which T lies.
_FAST_INTERVAL, _FAST_T_SHARE = 0.5, 0.7


def registered(beats: Beats) -> dict[str, Array]:
    """Five blocks, each leads x beats x features.

    A faster pulse moves T, and a sample-by-sample comparison takes that for a new shape. So
    "cycle" is the cardiocycle stretched until P and T stand at fixed offsets, followed by their
    true times and the beat interval, from which the matcher learns how they move together.
    "p", "qrs" and "t" are its parts alone, so that one changed wave leaves the others' evidence
    whole. None of these depends on the gain; "size" is the logarithm of the QRS complex's.
    """
    interval = beats.interval
    p, t = _wave_centres(beats, interval)
    places = [-90, _P_PLACE, -_QRS_EDGE, _QRS_EDGE, _T_PLACE, 2 * _T_PLACE]
    offsets = np.interp(CYCLE, places, [-90, p, -_QRS_EDGE, _QRS_EDGE, t, 2 * t])
    cycles = beats.cut(beats.trace.wide, offsets)
    shapes = unit_length(cycles)
    timing = _TIMING_SCALES * [p, np.log(t), np.log(interval)]
    cycle = np.concatenate([shapes, np.full((*shapes.shape[:2], len(timing)), timing)], axis=2)
    qrs = beats.cut(beats.trace.fine, _QRS)
    return {
        "cycle": cycle,
        "p": cycle.take(_P_COLUMNS, axis=-1),
        "qrs": unit_length(qrs),
        "t": cycle.take(_T_COLUMNS, axis=-1),
        "size": np.log(np.vecdot(qrs, qrs))[..., None] / 2,
    }


def rate_corrected(blocks: Mapping[str, Array]) -> dict[str, Array]:
    """`registered` blocks of one lead, with P and T timed as at 60 beats a minute, and no interval.

    The pulse says little about who it is, yet within one sitting it is steady enough for a matcher
    to trust it. T goes with the square root of the interval (Bazett), and P about half as much.
    """
    cycle = blocks["cycle"]
    p, t, interval = cycle[:, len(CYCLE) :].T / _TIMING_SCALES[:, None]
    timing = np.array([p * np.exp(-interval / 4), t - interval / 2]).T * _TIMING_SCALES[:2]
    cycle = np.concatenate([cycle[:, : len(CYCLE)], timing], axis=1, dtype=np.float32)
    return {**blocks, "cycle": cycle, "p": cycle[:, _P_COLUMNS], "t": cycle[:, _T_COLUMNS[:-1]]}


def _wave_centres(beats: Beats, interval: float) -> tuple[float, float]:
    """The offsets of P and T in the first lead's mean beat."""
    last = int(min(max(T_SHARE * interval * RATE, _T_FIRST + 10), _T_LAST))
    # So slow a band needs no interpolation.
    nearest = np.rint(beats.anchors).astype(int)[:, None] + np.arange(_P_FIRST, last)
    wave = beats.sign * mean_of(beats.trace.smooth[0].take(nearest), 0)
    p = _P_FIRST + _centre(wave[: _P_LAST - _P_FIRST])
    return p, _T_FIRST + _centre(wave[_T_FIRST - _P_FIRST :])


def _centre(wave: Array) -> float:
    """The centre of a hump. Unlike its highest sample, it never jumps between two summits."""
    weights = np.maximum(above_chord(wave.astype(np.float64)), 0) ** 4 + 1e-300
    return float(weights @ np.arange(len(wave)) / weights.sum())


def r_offset(beats: Beats) -> int:
    """Samples from each anchor to its R peak, which is the summit just before the downstroke.

    In a wide or paced complex the steepest stroke is a notch or the pacemaker's spike. The
    complex's bulk then lies well away from it, and counts as the peak.
    """
    plain = median_rows(beats.cut(beats.trace.plain[:1], _AROUND)[0])
    smooth = median_rows(beats.cut(beats.trace.smooth[:1], _AROUND)[0])
    summit = _AROUND[np.where((_AROUND >= -9) & (_AROUND <= 3), plain, -np.inf).argmax()]
    bulk = _AROUND[np.abs(smooth - np.median(smooth)).argmax()]
    return int(bulk if abs(bulk - summit) > _WIDE else summit)


def wave_times(beats: Beats, *, fast_t: bool = True) -> Array:
    """Beats x (P, Q, S, T): seconds from the R peak in the first lead, NaN where none is found.

    NeuroKit's prominence method finds them. Its lists skip waves at the
    edges, so each wave goes to a beat by its time, never by its place in the list. It seeks T from
    150 ms after S to half way to the next beat, which is no room in a fast heart. With `fast_t`,
    those beats get theirs from `_fast_t`.
    """
    import neurokit2 as nk

    peaks = np.round(beats.anchors + r_offset(beats)).astype(int)
    times = np.full((len(peaks), len(WAVES)), np.nan)
    if len(peaks) < 2:
        return times
    lead = beats.sign * beats.trace.cleaned[0].astype(np.float64)
    with warnings.catch_warnings(action="ignore"):  # It warns of each wave without prominence.
        found = nk.ecg_delineate(lead, peaks, sampling_rate=RATE, method="prominence")[1]
    for column, wave in enumerate(WAVES):
        at = np.array(found[f"ECG_{wave}_Peaks"], dtype=float)
        at = at[np.isfinite(at)]
        owner = (np.searchsorted(peaks, at) - (_USUAL[column] > 0)).clip(0, len(peaks) - 1)
        lag = (at - peaks[owner]) / RATE
        plausible = (_EARLIEST[column] < lag) & (lag < _LATEST[column])
        times[owner[plausible], column] = lag[plausible]
    room = np.append(np.diff(peaks), peaks[-1] - peaks[-2])
    fast = fast_t & (room < _FAST_INTERVAL * RATE)
    times[fast, -1] = np.nan
    stray = np.abs(times - _median_times(times)) > _WANDER
    times[stray] = np.nan
    times[:, stray.mean(axis=0) > 0.5] = np.nan
    if fast.any():
        times[fast, -1] = _fast_t(beats.trace.smooth[0], peaks[fast], room[fast])
    return times


def _fast_t(lead: Array, peaks: Array, room: Array) -> Array:
    """Seconds from these R peaks to their T: the top of the hump that their mean beat has there.

    Args:
        lead: In the band for locating P and T, either way up.
        peaks: In samples.
        room: The samples from each peak to the next.
    """
    lags = np.arange(round(_EARLIEST[-1] * RATE), round(_FAST_T_SHARE * np.median(room)))
    waves = lead[peaks[:, None] + lags]
    hump = above_chord(waves.mean(axis=0))
    top = np.abs(hump).argmax()
    near = np.abs(lags - lags[top]) <= _WANDER[0] * RATE
    found: Array = lags[near][(np.sign(hump[top]) * waves[:, near]).argmax(axis=1)] / RATE
    return found


def fiducial(beats: Beats, times: Array) -> Array:
    """Leads x beats x 8: the waves' amplitudes less R's, then their `times`.

    Amplitudes are those of the cardiocycle at unit length, so the gain has no effect. A wave that
    was not found is read at its median time in the other beats.
    """
    filled = np.where(np.isnan(times), _median_times(times), times)
    lags = RATE * np.column_stack([filled, np.zeros(len(filled))])
    heights = sample_at(beats.trace.plain, (beats.anchors + r_offset(beats))[:, None] + lags)
    length = np.linalg.norm(beats.cut(beats.trace.plain), axis=-1, keepdims=True)
    amplitudes = beats.sign * (heights[..., :-1] - heights[..., -1:]) / length
    return np.dstack([amplitudes, np.broadcast_to(filled, amplitudes.shape)])


def _median_times(times: Array) -> Array:
    return np.nanmedian(np.where(np.isnan(times).all(axis=0), _USUAL, times), axis=0)
