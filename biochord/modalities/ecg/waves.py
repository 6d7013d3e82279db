"""The P, Q, S and T peaks of each beat."""

import warnings

import numpy as np

from biochord.arrays import Array
from biochord.modalities.ecg.beats import Beats, median_rows
from biochord.modalities.ecg.traces import RATE, sample_at

WAVES = ("P", "Q", "S", "T")
FIDUCIAL_NAMES = tuple(f"{wave} {kind}" for kind in ("amplitude", "time") for wave in WAVES)
"""The columns of the "fiducial" features."""

_AROUND = np.arange(-25, 32)
_WIDE = 13
# For each wave, the seconds from R between which it can lie, and where it usually does.
_EARLIEST = np.array([-0.35, -0.125, 0.0, 0.1])
_LATEST = np.array([-0.05, 0.0, 0.18, 0.6])
_USUAL = np.array([-0.15, -0.03, 0.03, 0.25])
# A wave keeps its distance from R to within this. In atrial fibrillation, "P waves" do not.
_WANDER = np.array([0.025, 0.04, 0.04, 0.06])


def r_offset(beats: Beats) -> int:
    """Samples from each anchor to its R peak, which is the summit just before the downstroke.

    In a wide or paced complex the steepest stroke is a notch or the pacemaker's spike. The
    complex's bulk then lies well away from it, and counts as the peak.
    """
    plain, smooth = (
        median_rows(beats.cut(band[:1], _AROUND)[0])
        for band in (beats.trace.plain, beats.trace.smooth)
    )
    summit = _AROUND[np.where((_AROUND >= -9) & (_AROUND <= 3), plain, -np.inf).argmax()]
    bulk = _AROUND[np.abs(smooth - np.median(smooth)).argmax()]
    return int(bulk if abs(bulk - summit) > _WIDE else summit)


def wave_times(beats: Beats) -> Array:
    """Beats x (P, Q, S, T): seconds from the R peak in the first lead, NaN where none is found.

    NeuroKit's prominence method finds them. Its lists skip waves at the
    edges, so each wave goes to a beat by its time, never by its place in the list.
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
    stray = np.abs(times - _median_times(times)) > _WANDER
    times[stray] = np.nan
    times[:, stray.mean(axis=0) > 0.5] = np.nan
    return times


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
    medians: Array = np.nanmedian(np.where(np.isnan(times).all(axis=0), _USUAL, times), axis=0)
    return medians
